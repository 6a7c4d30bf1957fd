"""Turns a pass's raw detections into faces: NMS, then a check in crops.

Images are (h, w, 3) uint8 BGR, and detections are in the image's pixels.
"""

from dataclasses import replace

import numpy as np

from mmfacedet.inference.backends.base import Backend, get_second_stage
from mmfacedet.inference.nms import apply_nms
from mmfacedet.inference.rescoring import (
    MIN_RESCORED_SCORE,
    rescore_uncertain,
)
from mmfacedet.second_stage import MIN_PROPOSAL_SCORE
from mmfacedet.structures.detections import Detections


def suppress_and_clip(
    detections: Detections,
    image: np.ndarray,
    threshold: float,
    backend: Backend,
) -> Detections:
    """Apply the threshold and NMS, and clip the boxes to the image."""
    indices = np.flatnonzero(detections.scores >= threshold)
    boxes, scores = detections.boxes[indices], detections.scores[indices]
    indices = indices[apply_nms(boxes, scores, backend.nms_iou)]
    boxes = detections.boxes[indices].clip(
        0, np.array(image.shape[1::-1] * 2, np.float32)
    )
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return replace(detections[indices[has_area]], boxes=boxes[has_area])


def get_candidate_score(backend: Backend, threshold: float) -> float:
    """Return the lowest score that a check may raise to ``threshold``."""
    if get_second_stage(backend):
        return MIN_PROPOSAL_SCORE
    return min(threshold, MIN_RESCORED_SCORE)


def check_candidates(
    backend: Backend,
    image: np.ndarray,
    candidates: Detections,
    threshold: float,
) -> Detections:
    """Score detections again in crops; keep those from ``threshold`` on."""
    if second_stage := get_second_stage(backend):
        refined = second_stage.refine_proposals(image, candidates)
        return suppress_and_clip(refined, image, threshold, backend)
    rescored = rescore_uncertain(backend, image, candidates)
    return rescored[rescored.scores >= threshold]
