"""Keeps landmarks on their faces through transforms that move only boxes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from mmdet.structures.bbox import BaseBoxes, bbox_project

from mmfacedet.datasets.batching import PackFaces
from mmfacedet.errors import InputError
from mmfacedet.structures.landmarks import MIRRORED


class _Geometry(NamedTuple):
    """Copies of (n, 4) boxes, (n, 5, 2) landmarks and a (3, 3) matrix."""

    boxes: np.ndarray
    landmarks: np.ndarray
    homography: np.ndarray


def apply_transforms(
    transforms: Sequence[Callable], results: dict
) -> dict | None:
    """Run a pipeline as mmengine's ``Compose`` does, and move the landmarks.

    mmdet's transforms ignore ``gt_landmarks``. Where one records its
    ``homography_matrix`` and keeps every box, the landmarks follow.

    Raises:
        InputError: A transform changed the boxes in another way, and
            ``PackFaces`` would pack the unchanged landmarks.
    """
    packs_landmarks = any(isinstance(t, PackFaces) for t in transforms)
    before = None
    for transform in transforms:
        results = transform(results)
        if results is None:
            return None
        if packs_landmarks and (after := _copy_geometry(results)):
            landmarks = _move_landmarks(before, after, results['img_shape'])
            if landmarks is None:
                raise InputError(
                    f'{type(transform).__name__} moves or drops boxes, but '
                    'not their landmarks. Remove it from the pipeline, or '
                    'train without landmarks. FaceMosaic, mmdet.Resize and '
                    'mmdet.RandomFlip move both.'
                )
            results['gt_landmarks'] = landmarks
            before = after._replace(landmarks=landmarks.copy())
    return results


def _copy_geometry(results: dict) -> _Geometry | None:
    boxes, landmarks = results.get('gt_bboxes'), results.get('gt_landmarks')
    if boxes is None or landmarks is None:
        return None
    if isinstance(boxes, (BaseBoxes, torch.Tensor)):
        boxes = boxes.numpy()
    homography = results.get('homography_matrix', np.eye(3))
    return _Geometry(*map(np.array, (boxes, landmarks, homography)))


def _move_landmarks(
    before: _Geometry | None, after: _Geometry, image_shape: Sequence[int]
) -> np.ndarray | None:
    """Return the landmarks of ``after.boxes``, or None if they are unknown."""
    if np.isnan(after.landmarks).all():
        shape = len(after.boxes), *after.landmarks.shape[1:]
        return np.full(shape, np.nan, np.float32)
    if len(after.boxes) != len(after.landmarks):
        return None
    if before is None or not np.array_equal(
        before.landmarks, after.landmarks, equal_nan=True
    ):
        return after.landmarks  # The transform has set them.
    if np.array_equal(before.homography, after.homography):
        unmoved = np.array_equal(before.boxes, after.boxes)
        return after.landmarks if unmoved else None
    matrix = after.homography @ np.linalg.inv(before.homography)
    size = np.array(image_shape[1::-1])
    expected = bbox_project(before.boxes, matrix.astype(np.float32))
    corners = [b.reshape(-1, 2).clip(0, size) for b in (expected, after.boxes)]
    if not np.allclose(corners[0], corners[1], atol=0.05):
        return None
    points = after.landmarks @ matrix[:, :2].T + matrix[:, 2]
    points = (points[..., :2] / points[..., 2:]).astype(np.float32)
    points[((points < 0) | (points > size)).any(2)] = np.nan
    return points[:, MIRRORED] if np.linalg.det(matrix) < 0 else points
