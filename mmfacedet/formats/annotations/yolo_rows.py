"""A YOLO label file: one row an object, in fractions of the image.

A row is a class number and then one of these, told apart by their length:

- ``cx cy w h``, and optionally a score;
- the same box, then x and y for each landmark, negative where unknown;
- the same box, then x, y and visibility for each landmark;
- x and y for each corner of a polygon, which gives the box around it.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mmfacedet.formats.annotations.labels import Labels, ValidationIssue
from mmfacedet.formats.blocks import BlockFile
from mmfacedet.structures.landmarks import LANDMARKS
from mmfacedet.structures.records import ImageRecord

_BOX_ROW_WIDTH = 5
_XY_ROW_WIDTH, _XYV_ROW_WIDTH = (
    _BOX_ROW_WIDTH + 2 * LANDMARKS,
    _BOX_ROW_WIDTH + 3 * LANDMARKS,
)


class Rows(NamedTuple):
    """One image's rows as numbers, with their file and lines."""

    image: str
    file: str
    values: list[list[float]]
    lines: list[int]


def parse_row(line: str) -> list[float] | None:
    """Return a row's numbers, or None if it cannot be a row."""
    fields = line.replace(';', ' ').split()
    if ',' in line:
        # Commas are decimal only if something else parts the fields.
        fields = [field.rstrip(',').replace(',', '.') for field in fields]
        if len(fields) < _BOX_ROW_WIDTH:
            fields = line.rstrip(',').split(',')
    try:
        row = list(map(float, fields))
    except ValueError:
        return None
    if len(row) < _BOX_ROW_WIDTH or not math.isfinite(sum(row)):
        return None
    return row if row[0] >= 0 and row[0].is_integer() else None


def read_rows(image: str, path: str, issues: list[ValidationIssue]) -> Rows:
    file = BlockFile(path)
    rows = Rows(image, path, [], [])
    for line, number in zip(file.lines, file.numbers, strict=True):
        if row := parse_row(line):
            rows.values.append(row)
            rows.lines.append(number)
        elif not line.startswith('#'):
            issues.append(_make_syntax_issue(rows, number, f'{line!r:.100}'))
    return rows


def has_polygon_widths(widths: set[int]) -> bool:
    """Tell polygons from landmarks, by all of a data set's row lengths."""
    return any(width % 2 for width in widths - {_BOX_ROW_WIDTH, _XY_ROW_WIDTH})


def to_labels(
    rows: Rows,
    names: Mapping[int, str],
    polygons: bool,
    keypoints: int | None,
    issues: list[ValidationIssue],
) -> Labels:
    """Make a record in fractions.

    Args:
        names: The classes' names; any other is known by its number.
        polygons: Rows of an odd length above five are polygons.
        keypoints: How many numbers follow a box by ``data.yaml``, if it says.
    """
    widths = {
        _BOX_ROW_WIDTH,
        _BOX_ROW_WIDTH + 1,
        _XY_ROW_WIDTH,
        _XYV_ROW_WIDTH,
    }
    if keypoints:
        widths = {_BOX_ROW_WIDTH, _BOX_ROW_WIDTH + keypoints}
    boxes, classes, lines, landmarks_by_row = [], [], [], {}
    for row, line in zip(rows.values, rows.lines, strict=True):
        if polygons and len(row) > _BOX_ROW_WIDTH and len(row) % 2:
            xs, ys = row[1::2], row[2::2]
            boxes.append((min(xs), min(ys), max(xs), max(ys)))
        elif len(row) in widths:
            x, y, w, h = row[1:_BOX_ROW_WIDTH]
            if len(row) in (_XY_ROW_WIDTH, _XYV_ROW_WIDTH):
                landmarks_by_row[len(boxes)] = row[_BOX_ROW_WIDTH:]
            boxes.append((x - w / 2, y - h / 2, x + w / 2, y + h / 2))
        else:
            issues.append(
                _make_syntax_issue(rows, line, f'{len(row)} numbers')
            )
            continue
        classes.append(names.get(int(row[0])) or str(int(row[0])))
        lines.append(line)
    record = ImageRecord(
        rows.image,
        np.array(boxes, np.float32).reshape(-1, 4),
        np.zeros(len(boxes), bool),
        _build_landmarks(len(boxes), landmarks_by_row)
        if landmarks_by_row
        else None,
    )
    return Labels(record, rows.file, 0, lines, classes)


def _build_landmarks(
    count: int, landmarks_by_row: dict[int, list[float]]
) -> np.ndarray:
    landmarks = np.full((count, LANDMARKS, 2), np.nan, np.float32)
    for index, values in landmarks_by_row.items():
        points = np.reshape(values, (LANDMARKS, -1))
        known = (points > 0).all(1)
        landmarks[index, known] = points[known, :2]
    return landmarks


def _make_syntax_issue(rows: Rows, line: int, actual: str) -> ValidationIssue:
    message = (
        "expected 'class cx cy w h', a whole number and four fractions, "
        f'with five landmarks or without; found {actual}.'
    )
    return ValidationIssue('syntax', rows.file, line, message, rows.image)
