"""The geometry of redacted areas: rectangles and soft-edged ellipses."""

import math
from typing import NamedTuple

import numpy as np

from mmfacedet.inference.anonymise.frame_record import NO_TRACK

SHAPES = 'ellipse', 'box'
# The width of the soft edge, as a fraction of the opaque core's radius.
FEATHER = 0.12
# An ellipse lacks the box's corners. With radii this much larger it covers as
# much of the annotated faces; see docs/blur.md.
_ELLIPSE_SCALE = 1.08
# In pixels. A tiny face's box is off by about as much as a small one's.
_MIN_MARGIN = 4


class Area(NamedTuple):
    """One area to redact.

    Attributes:
        box: (4,) corners around the opaque core, possibly out of bounds.
        is_ellipse: Whether the core is the ellipse inscribed in ``box``. Its
            soft edge lies outside the core.
        track_id: Identifies the area across frames.
        is_face: False for a fixed region, which gets no overlay.
    """

    box: np.ndarray
    is_ellipse: bool = False
    track_id: int = NO_TRACK
    is_face: bool = True

    def get_outer_box(self) -> np.ndarray:
        """Return (4,) corners around the core and the soft edge."""
        factor = 1 + FEATHER * self.is_ellipse
        return scale_boxes(self.box, factor)

    def compute_opacity(self, window: tuple[slice, slice]) -> np.ndarray:
        """Return the ellipse's (h, w) float32 opacity in rows and columns.

        It is 1 for each pixel that touches the core.
        """
        squares = []
        for span, (start, end) in zip(
            window, (self.box[1::2], self.box[::2]), strict=True
        ):
            centres = np.arange(span.start, span.stop) + 0.5
            distance = (abs(centres - (start + end) / 2) - 0.5).clip(0)
            radius = max((end - start) / 2, 1e-3)
            squares.append(np.square(distance / radius, dtype=np.float32))
        # In place, since a close-up has millions of pixels.
        ramp = np.sqrt(squares[0][:, None] + squares[1])
        ramp *= -1 / FEATHER
        ramp += 1 + 1 / FEATHER
        ramp.clip(0, 1, out=ramp)
        return ramp * ramp * (3 - 2 * ramp)


def build_face_areas(
    boxes: np.ndarray, track_ids: np.ndarray | None, shape: str, margin: float
) -> list[Area]:
    """Return the areas of (n, 4) face corners.

    Whatever the margin, each area's opaque core contains the face's box.
    """
    boxes = np.asarray(boxes, np.float64)
    cores = expand_boxes(boxes, margin)
    if shape == 'ellipse':
        cores = scale_boxes(cores, _ELLIPSE_SCALE)
        circumscribed = scale_boxes(boxes, math.sqrt(2))
        cores[:, :2] = np.minimum(cores[:, :2], circumscribed[:, :2])
        cores[:, 2:] = np.maximum(cores[:, 2:], circumscribed[:, 2:])
    ids = [NO_TRACK] * len(boxes) if track_ids is None else track_ids.tolist()
    return [
        Area(core, shape == 'ellipse', track_id)
        for core, track_id in zip(cores, ids, strict=True)
    ]


def expand_boxes(boxes: np.ndarray, margin: float) -> np.ndarray:
    """Move the sides of (n, 4) corner boxes out by ``margin`` of the size."""
    padding = margin * (boxes[:, 2:] - boxes[:, :2])
    if margin:
        padding = np.maximum(padding, _MIN_MARGIN)
    return np.hstack((boxes[:, :2] - padding, boxes[:, 2:] + padding))


def scale_boxes(boxes: np.ndarray, factor: float) -> np.ndarray:
    """Scale (..., 4) corner boxes about their centres."""
    return boxes + (boxes - boxes[..., [2, 3, 0, 1]]) * ((factor - 1) / 2)


def get_window(
    box: np.ndarray, shape: tuple[int, ...]
) -> tuple[slice, slice] | None:
    """Return the rows and columns that (4,) corners touch, or None."""
    x1, y1, x2, y2 = box.tolist()
    left, right = max(math.floor(x1), 0), min(math.ceil(x2), shape[1])
    top, bottom = max(math.floor(y1), 0), min(math.ceil(y2), shape[0])
    if right <= left or bottom <= top:
        return None
    return slice(top, bottom), slice(left, right)


def compute_overlaps(
    box: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compare (4,) corners with (n, 4) corners.

    Returns:
        The (n,) IoU, and the (n,) fraction of ``box`` inside each other box.
    """
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(
        box[:2], others[:, :2]
    )
    intersections = sides.clip(0).prod(1)
    area = max((box[2:] - box[:2]).prod(), 1e-9)
    unions = area + (others[:, 2:] - others[:, :2]).prod(1) - intersections
    return intersections / unions, intersections / area
