"""The model-labelled annotations that ``mmfacedet label`` writes.

``labels.jsonl`` has one JSON object a line, for one image:

- ``path``: the image, relative to the image root;
- ``boxes`` and ``ignored_boxes``: x1, y1, x2, y2 in pixels;
- ``landmarks``: for each of ``boxes``, five x, y in pixels, or null;
- ``held_out``: true for an image of the val split;
- ``width`` and ``height``: the size of the image that was labelled.

Only ``path`` and ``boxes`` are required, and other keys are not read. The
image root is the file's directory, unless ``labels.meta.json`` beside it gives
an ``image_root``. That file also holds the format's version.
"""

import json
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.labels import (
    Labels,
    LabelSet,
    ValidationIssue,
)
from mmfacedet.formats.annotations.paths import (
    group_by_split,
    join_path,
    to_absolute_path,
)
from mmfacedet.formats.blocks import BlockFile, FileError, read_text
from mmfacedet.structures.landmarks import LANDMARKS
from mmfacedet.structures.records import ImageRecord

FORMAT_VERSION = 1
LABELS_FILE_NAME = 'labels.jsonl'
_UNKNOWN_LANDMARKS = [[np.nan, np.nan]] * LANDMARKS


def read_model_labels(
    path: str | Path, split: str | None = None
) -> list[ImageRecord]:
    """Read a labels file in its own order, without opening any image.

    Args:
        path: The file, or the directory that holds ``labels.jsonl``.
        split: ``'val'`` selects the rows whose ``held_out`` is true, and
            ``'train'`` the others. By default all rows are returned.

    Returns:
        Records whose names are relative to :func:`get_image_root`. Ignored
        boxes come last, and ``landmarks`` is never None.

    Raises:
        FileError: At the first invalid row.
    """
    if split not in (None, 'train', 'val'):
        raise InputError(f"split is 'train', 'val' or None, not {split!r}")
    issues: list[ValidationIssue] = []
    records = [
        labels.record
        for labels, held_out in _read_rows(_get_labels_file(path), issues)
        if split is None or held_out == (split == 'val')
    ]
    if issues:
        raise FileError(issues[0].file, issues[0].line, issues[0].message)
    return records


def read_model_label_set(files: Sequence[str], root: str) -> LabelSet:
    """Read labels files as one data set, with absolute image paths."""
    label_set = LabelSet('model_labels')
    for file, split in group_by_split(files, root, label_set):
        image_root = get_image_root(file).as_posix()
        for labels, held_out in _read_rows(file, label_set.issues):
            image_path = join_path(image_root, labels.record.name)
            label_set.add(
                'val' if held_out else split, labels.from_image(image_path)
            )
    return label_set


def get_metadata_path(labels_file: str | Path) -> Path:
    return Path(labels_file).with_suffix('.meta.json')


def read_label_metadata(labels_file: str | Path) -> dict[str, Any]:
    """Return the content of a labels file's metadata; empty if it has none."""
    path = get_metadata_path(labels_file)
    if not path.exists():
        return {}
    try:
        metadata = _parse_object(read_text(path))
    except json.JSONDecodeError as error:
        reason = f'not JSON: {error.msg}.'
        raise FileError(path, error.lineno, reason) from None
    except TypeError as error:
        raise FileError(path, 0, str(error)) from None
    if metadata.get('format', FORMAT_VERSION) != FORMAT_VERSION:
        raise FileError(
            path,
            0,
            f'format is {metadata["format"]!r}, and this release reads '
            f'{FORMAT_VERSION}. Upgrade mmfacedet.',
        )
    if not isinstance(metadata.get('image_root', ''), str):
        reason = f'image_root must be a path, not {metadata["image_root"]!r}.'
        raise FileError(path, 0, reason)
    return metadata


def get_image_root(path: str | Path) -> Path:
    """Return the absolute directory that the rows' paths are relative to.

    Args:
        path: As for :func:`read_model_labels`.
    """
    file = _get_labels_file(path)
    directory = Path(posixpath.dirname(file))
    image_root = read_label_metadata(file).get('image_root')
    if image_root is None:
        return directory
    # The directory may be a symbolic link, whose `..` is its target's parent.
    return Path(join_path(directory.resolve().as_posix(), image_root))


def _get_labels_file(path: str | Path) -> str:
    path = to_absolute_path(path)
    return f'{path}/{LABELS_FILE_NAME}' if Path(path).is_dir() else path


def _read_rows(
    path: str, issues: list[ValidationIssue]
) -> Iterator[tuple[Labels, bool]]:
    """Yield each valid row with its ``held_out``; add the rest to issues."""
    file = BlockFile(path)
    for text, line in zip(file.lines, file.numbers, strict=True):
        try:
            row = _parse_object(text)
            record, held_out = _parse_row(row)
            size = _parse_size(row)
        except json.JSONDecodeError as error:
            message = (
                f'not JSON: {error.msg} at column {error.colno}. Each line '
                'holds one whole object.'
            )
            issues.append(ValidationIssue('syntax', path, line, message))
        except (TypeError, ValueError) as error:
            issues.append(ValidationIssue('syntax', path, line, str(error)))
        else:
            box_lines = [line] * len(record.boxes)
            yield Labels(record, path, line, box_lines, size=size), held_out


def _parse_object(text: str) -> dict[str, Any]:
    content = json.loads(text)
    if not isinstance(content, dict):
        raise TypeError(f'expected a JSON object, found {content!r:.100}.')
    return content


def _parse_row(row: dict[str, Any]) -> tuple[ImageRecord, bool]:
    name, held_out = row.get('path'), row.get('held_out') or False
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"path must be an image's path, not {name!r:.100}.")
    if held_out not in (True, False):
        raise ValueError(f'held_out is true or false, not {held_out!r:.100}.')
    faces = _parse_boxes('boxes', row.get('boxes'))
    ignored = _parse_boxes('ignored_boxes', row.get('ignored_boxes') or [])
    boxes = np.concatenate((faces, ignored))
    landmarks = np.full((len(boxes), LANDMARKS, 2), np.nan, np.float32)
    if row.get('landmarks'):
        landmarks[: len(faces)] = _parse_landmarks(row['landmarks'], faces)
    ignored_mask = np.arange(len(boxes)) >= len(faces)
    name = name.replace('\\', '/')
    return ImageRecord(name, boxes, ignored_mask, landmarks), bool(held_out)


def _parse_size(row: dict[str, Any]) -> tuple[float, float] | None:
    width, height = row.get('width'), row.get('height')
    if width is None and height is None:
        return None
    if isinstance(width, (int, float)) and isinstance(height, (int, float)):
        return width, height
    raise ValueError(
        f'width and height must be numbers, not {width!r} and {height!r}.'
    )


def _parse_boxes(key: str, value: Any) -> np.ndarray:
    """Return (n, 4) float32 corners."""
    if value == []:
        return np.empty((0, 4), np.float32)
    boxes = _convert_to_array(value)
    if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all():
        raise ValueError(
            f'{key} must be a list of [x1, y1, x2, y2] in finite numbers, not '
            f'{value!r:.100}.'
        )
    return boxes


def _parse_landmarks(value: Any, boxes: np.ndarray) -> np.ndarray:
    """Return (n, 5, 2) float32 x, y for n boxes; NaN for a null entry."""
    entries = value if isinstance(value, list) else []
    landmarks = _convert_to_array([x or _UNKNOWN_LANDMARKS for x in entries])
    if (
        landmarks.shape != (len(boxes), LANDMARKS, 2)
        or np.isinf(landmarks).any()
    ):
        raise ValueError(
            f'landmarks must hold {LANDMARKS} [x, y] pairs or null for each '
            f'of the {len(boxes)} boxes, not {value!r:.100}.'
        )
    return landmarks


def _convert_to_array(value: Any) -> np.ndarray:
    """Return nested lists as float32; empty if ragged or not numeric."""
    try:
        return np.array(value, np.float32)
    except (OverflowError, TypeError, ValueError):
        return np.empty(0, np.float32)
