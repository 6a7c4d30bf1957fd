"""RetinaFace's ``label.txt`` and SCRFD's ``labelv2.txt``.

An image is a line ``# name`` and then one row a face, with no count. A row is
``x y w h`` and, optionally, x, y and a flag for each landmark, then a measure
of sharpness. SCRFD adds the image's width and height to its name, and writes
boxes as corners; a fifth and last number of 1 marks a face to ignore.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from mmfacedet.formats.annotations.labels import (
    Labels,
    LabelSet,
    ValidationIssue,
)
from mmfacedet.formats.annotations.paths import (
    add_listed,
    group_by_split,
    list_image_directories,
)
from mmfacedet.formats.blocks import (
    BlockFile,
    FileError,
    parse_table,
    xywh_to_xyxy,
)
from mmfacedet.structures.landmarks import LANDMARKS
from mmfacedet.structures.records import ImageRecord

_LANDMARK_ROW_WIDTH = 4 + 3 * LANDMARKS
_ROW_WIDTHS = (4, 5, _LANDMARK_ROW_WIDTH, _LANDMARK_ROW_WIDTH + 1)
_HEADER_WITH_SIZE = re.compile(r'(.+?)\s+(\d+)\s+(\d+)')


def read_labels(path: str | Path) -> list[ImageRecord]:
    """Read boxes and landmarks; a landmark whose flag is -1 becomes NaN."""
    issues: list[ValidationIssue] = []
    records = [labels.record for labels in _read_file(str(path), issues)]
    if issues:
        raise FileError(issues[0].file, issues[0].line, issues[0].message)
    return records


def read_retinaface(files: Sequence[str], root: str) -> LabelSet:
    """Read one label file for each split, and find their images."""
    label_set = LabelSet('retinaface')
    for file, split in group_by_split(files, root, label_set):
        image_labels = list(_read_file(file, label_set.issues))
        if image_labels and image_labels[0].size:
            label_set.format = 'scrfd'
        add_listed(
            label_set, split, image_labels, list_image_directories(file, root)
        )
    return label_set


def _read_file(path: str, issues: list[ValidationIssue]) -> Iterator[Labels]:
    file = BlockFile(path)
    if not file.lines:
        raise FileError(path, 0, 'the file is empty.')
    starts = [n for n, line in enumerate(file.lines) if line.startswith('#')]
    if starts[:1] != [0]:
        raise file.make_error(
            0, f"expected '# name', found {file.lines[0]!r}."
        )
    has_size = bool(_HEADER_WITH_SIZE.fullmatch(file.lines[0][1:].strip()))
    seen = set()
    for start, end in pairwise([*starts, len(file.lines)]):
        try:
            name, size = _parse_header(file, start, has_size)
            if name in seen:
                raise file.make_error(start, f'{name} is listed twice.')
            seen.add(name)
            record = _build_record(
                name, _parse_rows(file, start + 1, end), has_size
            )
        except FileError as error:
            issues.append(ValidationIssue.from_read_error(error))
        else:
            line, *lines = file.numbers[start:end]
            yield Labels(record, path, line, lines, size=size)


def _parse_header(
    file: BlockFile, index: int, has_size: bool
) -> tuple[str, tuple[int, int] | None]:
    text = file.lines[index][1:].strip().replace('\\', '/')
    match = _HEADER_WITH_SIZE.fullmatch(text)
    if bool(match) != has_size:
        raise file.make_error(
            index,
            "every image must be '# name', with rows x y w h, or every one "
            f"'# name width height', with corners; found {text!r}.",
        )
    return (
        (match[1], (int(match[2]), int(match[3]))) if match else (text, None)
    )


def _parse_rows(file: BlockFile, start: int, end: int) -> np.ndarray:
    if start == end:
        return np.empty((0, 4))
    rows = parse_table(file.lines[start:end], _ROW_WIDTHS)
    if rows is not None:
        return rows
    invalid_index = next(
        index
        for index in range(start, end)
        if parse_table([file.lines[start], file.lines[index]], _ROW_WIDTHS)
        is None
    )
    raise file.make_error(
        invalid_index,
        "an image's rows must all have the same count of finite numbers, "
        f'{" or ".join(map(str, _ROW_WIDTHS))}, with spaces between them; '
        f'found {file.lines[invalid_index]!r}.',
    )


def _build_record(name: str, rows: np.ndarray, scrfd: bool) -> ImageRecord:
    landmarks = np.full((len(rows), LANDMARKS, 2), np.nan, np.float32)
    if rows.shape[1] >= _LANDMARK_ROW_WIDTH:
        points = rows[:, 4:_LANDMARK_ROW_WIDTH].reshape(-1, LANDMARKS, 3)
        known = points[..., 2] >= 0
        landmarks[known] = points[known, :2]
    boxes = (rows[:, :4] if scrfd else xywh_to_xyxy(rows)).astype(np.float32)
    ignored = (boxes[:, 2] <= boxes[:, 0]) | (boxes[:, 3] <= boxes[:, 1])
    if scrfd and rows.shape[1] == 5:
        ignored |= rows[:, 4] == 1
    return ImageRecord(name, boxes, ignored, landmarks)
