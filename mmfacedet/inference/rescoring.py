"""Scores detections a second time, mirrored and at a fixed size.

A false positive on cloth or smooth skin usually depends on one scale and one
orientation, whereas a face does not.
"""

from dataclasses import replace

import numpy as np

from mmfacedet.evaluation.widerface_overlap import compute_paired_iou
from mmfacedet.inference.backends.base import Backend
from mmfacedet.media.crops import extract_crop
from mmfacedet.structures.detections import Detections

# Detections in this score range and of at least this size, in image pixels,
# are rescored. Chosen on held-out images.
MIN_RESCORED_SCORE, _MAX_RESCORED_SCORE, MIN_RESCORED_SIZE = 0.1, 0.7, 48
# In the network's input pixels.
_CROP_SIDE, _FACE_SIDE = 128, 64
_BATCH_SIZE = 16
_MIN_SCORE = 0.02
_MIN_IOU = 0.4
_MIRROR = np.diag([-1.0, 1.0])


def rescore_uncertain(
    backend: Backend, image: np.ndarray, detections: Detections
) -> Detections:
    """Average the uncertain scores with a crop's; sort by descending score."""
    scores = detections.scores.copy()
    is_uncertain = (
        (scores >= MIN_RESCORED_SCORE)
        & (scores < _MAX_RESCORED_SCORE)
        & (detections.get_long_sides() >= MIN_RESCORED_SIZE)
    )
    if not is_uncertain.any():
        return detections
    crop_scores = score_crops(backend, image, detections[is_uncertain])
    scores[is_uncertain] = (scores[is_uncertain] + crop_scores) / 2
    order = np.argsort(-scores, kind='stable')
    return replace(detections, scores=scores)[order]


def score_crops(
    backend: Backend, image: np.ndarray, detections: Detections
) -> np.ndarray:
    """Return each detection's (n,) score in a crop; 0 if it is not found."""
    low, high = detections.boxes[:, :2], detections.boxes[:, 2:]
    centres, scales = (low + high) / 2, _FACE_SIDE / (high - low).max(1)
    half_sizes = (high - low) * scales[:, None] / 2
    expected_boxes = np.hstack((-half_sizes, half_sizes)) + _CROP_SIDE / 2
    scores = np.zeros(len(detections), np.float32)
    for start in range(0, len(detections), _BATCH_SIZE):
        indices = range(len(detections))[start : start + _BATCH_SIZE]
        crops = [
            extract_crop(image, centres[i], _MIRROR / scales[i], _CROP_SIDE)
            for i in indices
        ]
        results = backend.detect_batch(np.stack(crops), _MIN_SCORE)
        for index, result in zip(indices, results, strict=True):
            ious = compute_paired_iou(
                result.boxes.T, expected_boxes[index, :, None]
            )
            scores[index] = result.scores[ious >= _MIN_IOU].max(initial=0)
    return scores
