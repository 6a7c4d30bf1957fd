"""Geometry of boxes, as corners x1, y1, x2, y2."""

import numpy as np


def compute_ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n, m) IoUs of (n, 4) and (m, 4) boxes."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    intersections = (high - low).clip(0).prod(2)
    areas = [(b[:, 2:] - b[:, :2]).prod(1) for b in (first, second)]
    unions = areas[0][:, None] + areas[1] - intersections
    return intersections / unions.clip(1e-9)


def transform_extents(extents: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Map (..., 2) widths and heights of faces through (..., 2, 2) matrices.

    A face is taken as the ellipse in its box. The box around the rotated
    corners would be up to 41% too large.
    """
    return np.sqrt(extents**2 @ (linear**2).swapaxes(-1, -2))
