"""FDDB's overlap: the IoU of filled pixel masks, clipped to the image.

As in the official evaluator, OpenCV fills the ellipses, centres and corners
are rounded, semi-axes are truncated, and a box includes both its corners.
"""

import math

import cv2
import numpy as np

# Far outside any image, and within OpenCV's fixed-point range.
_MAX_COORDINATE = 2**14


def compute_box_overlaps(
    boxes: np.ndarray, faces: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """Return the (n, m) IoU of boxes and annotated ellipses.

    Args:
        boxes: (n, 4) corners in pixels.
        faces: (m, 5) ellipses ``a b angle cx cy``.
        size: The image's width and height.
    """
    points = np.sort(_round_coordinates(boxes).reshape(-1, 2, 2), axis=1)
    left, top = points[:, 0].clip(0, size).T
    right, bottom = (points[:, 1] + 1).clip(0, size).T
    areas = (right - left) * (bottom - top)
    overlaps = np.zeros((len(boxes), len(faces)))
    for column, face in enumerate(faces):
        sums = cv2.integral(_draw_ellipse_mask(face, size))
        intersection = (sums[bottom, right] - sums[top, right]) - (
            sums[bottom, left] - sums[top, left]
        )
        union = areas + sums[-1, -1] - intersection
        overlaps[:, column] = intersection / np.maximum(union, 1)
    return overlaps


def compute_ellipse_overlaps(
    ellipses: np.ndarray, faces: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """As ``compute_box_overlaps``, for (n, 5) detected ellipses."""
    masks = [_draw_ellipse_mask(face, size) for face in faces]
    areas = [np.count_nonzero(mask) for mask in masks]
    overlaps = np.zeros((len(ellipses), len(faces)))
    for row, ellipse in enumerate(ellipses):
        detection_mask = _draw_ellipse_mask(ellipse, size)
        x, y, width, height = cv2.boundingRect(detection_mask)
        window = np.s_[y : y + height, x : x + width]
        area = np.count_nonzero(detection_mask[window])
        for column, mask in enumerate(masks):
            intersection = np.count_nonzero(
                detection_mask[window] & mask[window]
            )
            if intersection:
                union = area + areas[column] - intersection
                overlaps[row, column] = intersection / union
    return overlaps


def _round_coordinates(values: np.ndarray) -> np.ndarray:
    """Round as ``cvPointFrom32f`` does: in float32, halves to even."""
    return np.rint(
        values.clip(-_MAX_COORDINATE, _MAX_COORDINATE).astype(np.float32)
    ).astype(int)


def _draw_ellipse_mask(
    ellipse: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """Fill an ellipse with ones in a (height, width) uint8 image."""
    mask = np.zeros(size[::-1], np.uint8)
    centre = _round_coordinates(ellipse[3:]).tolist()
    axes = ellipse[:2].clip(0, _MAX_COORDINATE).astype(int).tolist()
    degrees = math.degrees(ellipse[2] % math.tau)
    cv2.ellipse(mask, centre, axes, degrees, 0, 360, (1,), cv2.FILLED)
    return mask
