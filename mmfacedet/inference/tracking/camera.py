"""Estimates the camera's motion between frames, and detects scene changes."""

from typing import NamedTuple

import cv2
import numpy as np

from mmfacedet.inference.windows import resize_image

_THUMBNAIL_SIDE = 256
_MAX_CORNERS, _MIN_CORNERS = 48, 10
# In thumbnail pixels.
_MAX_FLOW_ERROR = 1.0
# A false scene change would end a redaction, so all three must hold: few
# corners can be followed, much of the image changes, and not just its level.
_MAX_CUT_FOLLOWED_FRACTION = 0.25
_MIN_CUT_CHANGED_FRACTION, _MIN_GREY_CHANGE = 0.35, 12
_MAX_CUT_CORRELATION = 0.75


class CameraMotion(NamedTuple):
    """How the image moved since the previous frame.

    A point x + iy, in pixels, moves to ``factor * point + shift``.

    Attributes:
        is_scene_change: Whether the two frames are unrelated.
    """

    factor: complex = 1
    shift: complex = 0
    is_scene_change: bool = False

    def move_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Map (n, 4) corners from the previous frame to this one."""
        centres, sizes = split_boxes(boxes)
        centres = centres * self.factor + self.shift
        points = np.column_stack((centres.real, centres.imag))
        half_sizes = sizes * abs(self.factor) / 2
        return np.hstack((points - half_sizes, points + half_sizes))


NO_MOTION = CameraMotion()


def split_boxes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (n,) centres x + iy and (n, 2) sizes of (n, 4) corners."""
    boxes = boxes.astype(np.float64)
    x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
    return x + 1j * y, boxes[:, 2:] - boxes[:, :2]


class CameraMotionEstimator:
    """Fits a similarity transform to the optical flow of a thumbnail."""

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None

    def estimate_motion(self, image: np.ndarray) -> CameraMotion:
        """Take the next (h, w, 3) uint8 BGR frame.

        There is no motion for the first frame, after a change of the aspect
        ratio, or if the frames have too little texture.
        """
        scale = min(_THUMBNAIL_SIDE / max(image.shape[:2]), 1)
        current = _make_thumbnail(image, scale)
        previous, self._previous = self._previous, current
        if previous is None or previous.shape != current.shape:
            return NO_MOTION
        starts, ends, corner_count = _follow_corners(previous, current)
        if len(starts) <= _MAX_CUT_FOLLOWED_FRACTION * corner_count:
            return CameraMotion(
                is_scene_change=_is_content_changed(previous, current)
            )
        if len(starts) < _MIN_CORNERS:
            return NO_MOTION
        matrix, is_inlier = cv2.estimateAffinePartial2D(
            starts, ends, ransacReprojThreshold=_MAX_FLOW_ERROR / 2
        )
        if matrix is None or is_inlier.sum() < _MIN_CORNERS:
            return NO_MOTION
        factor, _, shift = matrix[0] + 1j * matrix[1]
        return CameraMotion(complex(factor), complex(shift) / scale)


def _make_thumbnail(image: np.ndarray, scale: float) -> np.ndarray:
    """Return (h, w) uint8 grey. Only the last halving averages, for speed."""
    first_scale = min(2 * scale, 1)
    fy, fx = (max(first_scale, 1 / side) for side in image.shape[:2])
    reduced = cv2.resize(image, None, fx=fx, fy=fy)
    grey = cv2.cvtColor(reduced, cv2.COLOR_BGR2GRAY)
    return resize_image(grey, scale / first_scale)


def _follow_corners(
    previous: np.ndarray, current: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Follow corners between (h, w) uint8 images, forwards and backwards.

    Returns:
        The (n, 2) x, y in each image of the corners that return to their
        start, and the number of corners tried.
    """
    starts = cv2.goodFeaturesToTrack(previous, _MAX_CORNERS, 0.01, 12)
    if starts is None:
        return np.empty((0, 2)), np.empty((0, 2)), 0
    ends, is_found = _compute_flow(previous, current, starts)
    returns, is_returned = _compute_flow(current, previous, ends)
    errors = np.linalg.norm(returns - starts.reshape(-1, 2), axis=1)
    is_followed = is_found & is_returned & (errors < _MAX_FLOW_ERROR)
    return starts.reshape(-1, 2)[is_followed], ends[is_followed], len(starts)


def _compute_flow(
    source: np.ndarray, target: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points' (n, 2) positions in ``target``, and (n,) validity."""
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, points.copy(), winSize=(12, 12), maxLevel=3
    )
    return moved.reshape(-1, 2), status.ravel() > 0


def _is_content_changed(previous: np.ndarray, current: np.ndarray) -> bool:
    """Tell whether two (h, w) uint8 images show different content."""
    is_changed = cv2.absdiff(previous, current) >= _MIN_GREY_CHANGE
    if is_changed.mean() < _MIN_CUT_CHANGED_FRACTION:
        return False
    first, second = (image - image.mean() for image in (previous, current))
    norm = np.sqrt(np.square(first).sum() * np.square(second).sum())
    return bool((first * second).sum() < _MAX_CUT_CORRELATION * max(norm, 1))
