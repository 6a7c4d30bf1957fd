"""WIDER FACE's annotation text, ``wider_face_*_bbx_gt.txt``."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.labels import Labels, LabelSet
from mmfacedet.formats.annotations.paths import (
    add_listed,
    group_by_split,
    is_image,
    list_image_directories,
)
from mmfacedet.formats.blocks import BlockFile, xywh_to_xyxy
from mmfacedet.structures.records import ImageRecord

ANNOTATIONS = {
    'train': 'wider_face_split/wider_face_train_bbx_gt.txt',
    'val': 'wider_face_split/wider_face_val_bbx_gt.txt',
    'test': 'wider_face_split/wider_face_test_filelist.txt',
}
HOME_PAGE = 'http://shuoyang1213.me/WIDERFACE/'
LAYOUTS = {
    10: 'x y w h blur expression illumination invalid occlusion pose',
    4: 'x y w h',
}
_INVALID_COLUMN = 7
_EMPTY_ROWS = np.empty((0, 4))


def read_annotations(path: str | Path) -> list[ImageRecord]:
    """Read an annotation file, or the test split's bare list of images.

    Boxes keep their row order. Those marked invalid, and those without a
    positive width and height, are ``ignored``. A faceless image has no boxes,
    whether its all-zero filler row follows a count of 0 or of 1.
    """
    return [labels.record for labels in _read_file(str(path))]


def read_widerface(files: Sequence[str], root: str) -> LabelSet:
    """Read one annotation file for each split, and find their images."""
    label_set = LabelSet('widerface')
    for file, split in group_by_split(files, root, label_set):
        add_listed(
            label_set,
            split,
            list(_read_file(file)),
            list_image_directories(file, root),
        )
    return label_set


def _read_file(path: str) -> Iterator[Labels]:
    file = BlockFile(path)
    if not file.lines:
        raise InputError(f'{path}: the file is empty.')
    if all(map(is_image, file.lines)):
        for name, line in zip(
            file.read_image_names(), file.numbers, strict=True
        ):
            yield Labels.create_background(name)._replace(file=path, line=line)
        return
    blocks = list(file.read_blocks(LAYOUTS))
    rows = np.concatenate(
        [b.rows for b in blocks if len(b.rows)] or [_EMPTY_ROWS]
    )
    boxes = xywh_to_xyxy(rows).astype(np.float32)
    ignored = (rows[:, 2] <= 0) | (rows[:, 3] <= 0)
    if rows.shape[1] > _INVALID_COLUMN:
        ignored |= rows[:, _INVALID_COLUMN] != 0
    end = 0
    for name, image_rows, start in blocks:
        first, end = end, end + len(image_rows)
        if len(image_rows) == 1 and ignored[first] and not image_rows.any():
            first = end
        record = ImageRecord(name, boxes[first:end], ignored[first:end])
        lines = file.numbers[start + 2 : start + 2 + end - first]
        yield Labels(record, path, file.numbers[start], lines)
