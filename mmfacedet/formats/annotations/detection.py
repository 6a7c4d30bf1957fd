"""Tells a data set's format from its files, and reads it."""

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.coco import read_coco
from mmfacedet.formats.annotations.labels import LabelSet, ValidationIssue
from mmfacedet.formats.annotations.model_labels import read_model_label_set
from mmfacedet.formats.annotations.paths import (
    DirectoryIndex,
    is_image,
    to_absolute_path,
    walk_dataset_files,
)
from mmfacedet.formats.annotations.retinaface import read_retinaface
from mmfacedet.formats.annotations.voc import read_voc
from mmfacedet.formats.annotations.widerface import (
    ANNOTATIONS,
    HOME_PAGE,
    read_widerface,
)
from mmfacedet.formats.annotations.yolo import find_label_files, read_yolo

#: Where a directory holds several formats, the first of these is read.
READERS: dict[str, Callable[[Sequence[str], str], LabelSet]] = {
    'coco': read_coco,
    'yolo': read_yolo,
    'voc': read_voc,
    'retinaface': read_retinaface,
    'widerface': read_widerface,
    'model_labels': read_model_label_set,
}
_IMAGE_NAME = r'[^\n]*\.[a-z]{3,4}'
# A path or a list of them. Trainers' settings have `val: true`.
_SPLIT_ENTRY = r'(^|\n)(train|val) *:([ \t]*(?!true|false)\S|\s*- )'
# A format's suffixes, and what its files hold near their start.
_SIGNATURES = {
    'coco': (('.json',), r'"(images|annotations|categories|licenses)"\s*:'),
    'yolo': (('.yaml', '.yml'), _SPLIT_ENTRY),
    'voc': (('.xml',), r'<annotation[\s>]'),
    'retinaface': (('.txt',), rf'^\s*#{_IMAGE_NAME}[\s\d]*(\n|$)'),
    'widerface': (('.txt',), rf'^\s*{_IMAGE_NAME}\s*\n\s*\d+\s*(\n|$)'),
    'model_labels': (('.jsonl',), r'"(ignored_boxes|boxes|landmarks)"\s*:'),
}
_SNIFF_LENGTH = 2**14
_EXPECTED_FORMATS = (
    'Expected YOLO text in labels/ or beside the images, a data.yaml, COCO '
    'JSON, Pascal VOC XML, a RetinaFace or SCRFD label file, WIDER '
    "FACE's wider_face_split/, or the labels.jsonl of `mmfacedet label`, all "
    'in UTF-8.'
)


def is_wider(root: str | Path) -> bool:
    """Tell whether a directory holds WIDER FACE's download, or part of it."""
    names = {
        name.removesuffix('.zip')
        for name in DirectoryIndex().list_directory(to_absolute_path(root))
    }
    images = any(f'wider_{split}' in names for split in ANNOTATIONS)
    annotations = 'wider_face_split' in names
    # Sets converted to YOLO's layout tend to keep one of the two.
    if 'data.yaml' in names:
        return images and annotations
    return images or annotations


def is_custom_dataset(path: str | Path) -> bool:
    """Tell whether a path is a file, or a data set other than WIDER FACE."""
    path = to_absolute_path(path)
    if Path(path).is_file():
        return True
    # The output directory of `mmfacedet label` holds no images.
    return not is_wider(path) and any(
        is_image(file) or _matches_signature('model_labels', file)
        for file in walk_dataset_files(path)
    )


def read_label_set(path: str | Path, format: str | None = None) -> LabelSet:
    """Read the annotations in a directory, or in one file.

    Args:
        format: One of ``READERS``; by default it is recognised.

    Raises:
        InputError: If there are none, or a file cannot be read at all.
    """
    path = to_absolute_path(path)
    if format is not None and format not in READERS:
        raise InputError(
            f'The format is one of {", ".join(READERS)}, not {format!r}.'
        )
    if Path(path).is_file():
        return READERS[format or _detect_file_format(path)](
            [path], posixpath.dirname(path)
        )
    if not Path(path).is_dir():
        raise InputError(f'{path}: no such file or directory.')
    if format in (None, 'widerface') and is_wider(path):
        return read_widerface(_find_wider_annotations(path), path)
    formats = _detect_formats(list(walk_dataset_files(path)), path)
    selected_format = format or next(iter(formats), None)
    if selected_format is None or selected_format not in formats:
        what = f'{format} annotations' if format else 'annotations'
        raise InputError(f'{path}: found no {what}. {_EXPECTED_FORMATS}')
    label_set = READERS[selected_format](formats.pop(selected_format), path)
    if formats and not format:
        message = (
            f'read as {selected_format}, but it also holds '
            f'{" and ".join(formats)} annotations. --data-format chooses.'
        )
        label_set.issues.append(ValidationIssue('unused', path, 0, message))
    return label_set


def _matches_signature(format: str, file: str) -> bool:
    suffixes, pattern = _SIGNATURES[format]
    if not file.lower().endswith(suffixes):
        return False
    with Path(file).open(encoding='utf-8-sig', errors='replace') as stream:
        start = stream.read(_SNIFF_LENGTH)
    return bool(re.search(pattern, start, re.IGNORECASE))


def _detect_file_format(file: str) -> str:
    for format in 'coco', 'yolo', 'model_labels':
        if file.lower().endswith(_SIGNATURES[format][0]):
            return format
    for format in 'retinaface', 'widerface':
        if _matches_signature(format, file):
            return format
    raise InputError(
        f"{file}: not a list of annotations, which starts with an image's "
        f"name. Give the data set's directory. {_EXPECTED_FORMATS}"
    )


def _find_wider_annotations(root: str) -> list[str]:
    files = [f'{root}/{ANNOTATIONS[split]}' for split in ('train', 'val')]
    present = [file for file in files if Path(file).is_file()]
    if not present:
        raise InputError(
            f'{files[0]}: no such file. Download wider_face_split.zip from '
            f'{HOME_PAGE} and unpack it in {root}.'
        )
    return present


def _detect_formats(files: list[str], root: str) -> dict[str, list[str]]:
    """Map each format that a directory holds to its reader's files."""
    for file in files:
        outer, official, _ = file.rpartition('/wider_face_split/')
        if official and outer.startswith(f'{root}/') and is_wider(outer):
            raise InputError(
                f'WIDER FACE lies in {outer}. Give that directory.'
            )
    labels = set(
        find_label_files(filter(is_image, files), DirectoryIndex()).values()
    )
    others = [file for file in files if file not in labels]
    formats = {
        format: [file for file in others if _matches_signature(format, file)]
        for format in READERS
        if format != 'voc'
    }
    # Captions and lists of test images come in COCO's layout too.
    formats['coco'] = [
        file
        for file in formats['coco']
        if b'"bbox"' in Path(file).read_bytes()
    ]
    if f'{root}/data.yaml' in formats['yolo']:
        formats['yolo'] = [f'{root}/data.yaml']
    if len(formats['yolo']) > 1:
        raise InputError(
            f'{root} holds several data sets: {", ".join(formats["yolo"])}. '
            'Give one of these files.'
        )
    if labels and not formats['yolo']:
        formats['yolo'] = files
    if any(_matches_signature('voc', file) for file in files):
        formats['voc'] = files
    return {name: formats[name] for name in READERS if formats.get(name)}
