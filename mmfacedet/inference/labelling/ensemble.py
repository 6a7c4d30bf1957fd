"""Merges several models' detections in an image and its mirror image."""

from collections.abc import Sequence

import numpy as np

from mmfacedet.inference.backends.base import Backend
from mmfacedet.inference.nms import apply_nms
from mmfacedet.inference.zoom import Size, detect_faces
from mmfacedet.structures.detections import Detections, concatenate_detections
from mmfacedet.structures.landmarks import LANDMARKS, MIRRORED
from mmfacedet.structures.records import get_landmarks_or_nan

# Detections of different passes with a higher IoU are the same face.
MERGE_IOU = 0.4
# Landmarks are unknown if the passes' mean distance from the merged points
# exceeds this fraction of the box's longer side.
MAX_LANDMARK_DEVIATION = 0.05
# Bounds the size of an IoU matrix.
_CHUNK_SIZE = 512


def detect_with_ensemble(
    backends: Sequence[Backend],
    image: np.ndarray,
    score_threshold: float,
    size: Size = 'zoom',
) -> Detections:
    """Run each back end on (h, w, 3) uint8 BGR and on its mirror image.

    Returns:
        The merged detections that score at least ``score_threshold``.
    """
    mirrored_image = np.ascontiguousarray(image[:, ::-1])
    # A pass under the threshold still contributes to a mean above it.
    pass_threshold = score_threshold / 2
    passes: list[Detections] = []
    for backend in backends:
        direct, mirrored = (
            detect_faces(backend, x, pass_threshold, size)
            for x in (image, mirrored_image)
        )
        passes += direct, _mirror_detections(mirrored, image.shape[1])
    merged = merge_passes(passes)
    return merged[merged.scores >= score_threshold]


def merge_passes(passes: Sequence[Detections]) -> Detections:
    """Merge the detections of several passes over one image.

    A face's score is the mean over all passes, with 0 for a pass that missed
    it. Its box and landmarks are the score-weighted means.

    Args:
        passes: Each after NMS and by descending score, in the image's pixels.

    Returns:
        Detections by descending score, with NaN for unknown landmarks.
    """
    passes = [
        Detections(part.boxes, part.scores, get_landmarks_or_nan(part))
        for part in passes
    ]
    pooled = concatenate_detections(passes)
    if not len(pooled):
        return pooled
    seeds = pooled.boxes[apply_nms(pooled.boxes, pooled.scores, MERGE_IOU)]
    # Each pass's vote for each seed; all zero where the pass missed it.
    shape = len(passes), len(seeds)
    weights = np.zeros(shape, np.float32)
    corners = np.zeros((*shape, 4), np.float32)
    points = np.zeros((*shape, LANDMARKS, 2), np.float32)
    for index, detections in enumerate(passes):
        seed_indices, first_rows = np.unique(
            _find_best_overlaps(detections.boxes, seeds), return_index=True
        )
        votes = detections[first_rows]
        weights[index, seed_indices] = votes.scores
        corners[index, seed_indices] = votes.boxes
        points[index, seed_indices] = votes.landmarks
    has_vote = weights.any(0)
    weights = weights[:, has_vote]
    boxes = (corners[:, has_vote] * weights[..., None]).sum(0)
    boxes /= weights.sum(0)[:, None]
    landmarks = _merge_landmarks(points[:, has_vote], weights, boxes)
    merged = Detections(boxes, weights.mean(0), landmarks)
    return merged[np.argsort(-merged.scores, kind='stable')]


def _merge_landmarks(
    points: np.ndarray, weights: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """Average (passes, n, 5, 2) points by (passes, n) weights.

    Returns:
        (n, 5, 2); NaN unless two or more passes give points that agree.
    """
    weights = np.where(np.isnan(points).any((2, 3)), 0, weights)
    weights /= np.maximum(weights.sum(0), np.finfo(np.float32).tiny)
    points = np.nan_to_num(points)
    landmarks = (points * weights[..., None, None]).sum(0)
    distances = np.linalg.norm(points - landmarks, axis=3).mean(2)
    long_sides = (boxes[:, 2:] - boxes[:, :2]).max(1)
    deviations = (distances * weights).sum(0) / long_sides
    unconfirmed_mask = np.count_nonzero(weights, axis=0) < 2
    landmarks[unconfirmed_mask | (deviations > MAX_LANDMARK_DEVIATION)] = (
        np.nan
    )
    return landmarks


def _find_best_overlaps(boxes: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Return, for (n, 4) corners, the index of the seed of highest IoU."""
    indices = np.empty(len(boxes), int)
    seed_areas = (seeds[:, 2:] - seeds[:, :2]).prod(1)
    for start in range(0, len(boxes), _CHUNK_SIZE):
        chunk = boxes[start : start + _CHUNK_SIZE, None]
        sides = np.minimum(chunk[..., 2:], seeds[:, 2:])
        sides -= np.maximum(chunk[..., :2], seeds[:, :2])
        intersections = sides.clip(0).prod(2)
        areas = (chunk[..., 2:] - chunk[..., :2]).prod(2)
        ious = intersections / (areas + seed_areas - intersections)
        indices[start : start + _CHUNK_SIZE] = ious.argmax(1)
    return indices


def _mirror_detections(detections: Detections, width: int) -> Detections:
    """Map detections to the horizontally flipped image."""
    boxes = detections.boxes[:, [2, 1, 0, 3]]
    boxes[:, ::2] = width - boxes[:, ::2]
    landmarks = get_landmarks_or_nan(detections)[:, MIRRORED]
    landmarks[..., 0] = width - landmarks[..., 0]
    return Detections(boxes, detections.scores, landmarks)
