"""Checks and sanitises all boxes of a data set, as one array."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from mmfacedet.formats.annotations.labels import Labels, ValidationIssue
from mmfacedet.structures.records import ImageRecord

# In pixels. Counting from 1, and rounding, take a box this far out.
_BOUNDS_TOLERANCE = 1.5
# No fraction is this large, even in a box that hangs over the edge.
_MIN_PIXEL_COORDINATE = 2.0
_MESSAGES = {
    'pixels_not_fractions': (
        'the box is in pixels, but YOLO takes fractions. Divide x and w by '
        "the image's width, y and h by its height."
    ),
    'fractions_not_pixels': (
        'the box is in fractions of the image, but this format takes pixels.'
    ),
    'empty_box': 'the box {box} has no area, so it is left out.',
    'box_outside': (
        'the box {box} lies mostly outside the {size} image. Are its '
        'columns in the order of this format?'
    ),
    'overhang': 'the box {box} is clipped to the {size} image.',
    'duplicate_box': 'the box {box} is a repeat, so it is left out.',
}


def check_boxes(
    listed: Sequence[Labels], sizes: np.ndarray, fractions: bool
) -> tuple[list[ImageRecord], list[list[str]], list[ValidationIssue]]:
    """Return each image's record in pixels, its boxes' classes, and issues.

    A box has at most one issue. A format without classes gives empty lists.

    Args:
        listed: At least one image.
        sizes: Their (n, 2) widths and heights; NaN where unknown.
        fractions: Coordinates are fractions of those.
    """
    counts = [len(labels.record.boxes) for labels in listed]
    image_indices = np.repeat(np.arange(len(listed)), counts)
    starts = np.cumsum([0, *counts]).tolist()
    raw_boxes = np.concatenate([labels.record.boxes for labels in listed])
    ignored = np.concatenate([labels.record.ignored for labels in listed])
    limits = np.tile(sizes, 2).astype(np.float32)[image_indices]
    boxes = raw_boxes * limits if fractions else raw_boxes
    clipped = np.fmin(np.maximum(boxes, 0), limits)
    sides, clipped_sides = (b[:, 2:] - b[:, :2] for b in (boxes, clipped))

    empty = _reduce_any_per_row(raw_boxes[:, 2:] <= raw_boxes[:, :2])
    repeated = _find_duplicates(raw_boxes, image_indices)
    masks = {
        'empty_box': empty,
        'box_outside': ~ignored
        & _reduce_any_per_row(clipped_sides < sides / 4),
        'duplicate_box': repeated,
        'overhang': _reduce_any_per_row(
            abs(clipped - boxes) > _BOUNDS_TOLERANCE
        ),
    }
    if fractions:
        masks = {
            'pixels_not_fractions': _reduce_any_per_row(
                abs(raw_boxes) > _MIN_PIXEL_COORDINATE
            )
        } | masks
    else:
        tiny = ~_reduce_any_per_row(
            abs(raw_boxes) >= _MIN_PIXEL_COORDINATE
        ) & _reduce_any_per_row(raw_boxes % 1 != 0)
        masks = {'fractions_not_pixels': tiny & ~empty} | masks
    issue_types = list(masks)
    type_indices = np.select(list(masks.values()), range(len(issue_types)), -1)
    issues = []
    for index in np.flatnonzero(type_indices >= 0).tolist():
        issue_type, image_index = (
            issue_types[type_indices[index]],
            image_indices[index],
        )
        reported_boxes = raw_boxes if np.isnan(boxes[index, 0]) else boxes
        message = _MESSAGES[issue_type].format(
            box='({:g}, {:g}) to ({:g}, {:g})'.format(*reported_boxes[index]),
            size='{:g} x {:g}'.format(*sizes[image_index]),
        )
        issues.append(
            listed[image_index].create_issue(
                issue_type, message, index - starts[image_index]
            )
        )

    keep_mask = ~(empty | repeated | _reduce_any_per_row(clipped_sides <= 0))
    clipped[np.isnan(boxes)] = np.nan
    clipped, ignored = clipped[keep_mask], ignored[keep_mask]
    ends = np.concatenate([[0], keep_mask.cumsum()])[starts].tolist()
    records, classes = [], []
    for index, labels in enumerate(listed):
        rows, points = slice(*ends[index : index + 2]), labels.record.landmarks
        kept = keep_mask[starts[index] : starts[index + 1]]
        classes.append(list(compress(labels.classes or (), kept)))
        if points is not None:
            points = points[kept]
            if fractions:
                points = points * sizes[index].astype(np.float32)
        records.append(
            ImageRecord(
                labels.record.name, clipped[rows], ignored[rows], points
            )
        )
    return records, classes, issues


def _reduce_any_per_row(mask: np.ndarray) -> np.ndarray:
    """``mask.any(1)``, several times faster on so few columns."""
    return np.logical_or.reduce(np.ascontiguousarray(mask.T))


def _find_duplicates(
    boxes: np.ndarray, image_indices: np.ndarray
) -> np.ndarray:
    """Mark the float32 boxes that equal an earlier one of their image."""
    low, high = np.ascontiguousarray(boxes).view(np.uint64).T
    order = np.lexsort((low, high, image_indices))
    repeated = np.zeros(len(boxes), bool)
    repeated[order[1:]] = np.logical_and.reduce(
        [
            key[order[1:]] == key[order[:-1]]
            for key in (low, high, image_indices)
        ]
    )
    return repeated
