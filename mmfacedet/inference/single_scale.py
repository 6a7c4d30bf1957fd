"""Detects in one pass over the whole image, without zoom."""

import numpy as np

from mmfacedet.inference.backends.base import Backend, get_second_stage
from mmfacedet.inference.candidates import suppress_and_clip
from mmfacedet.inference.windows import map_to_image
from mmfacedet.media.letterbox import letterbox
from mmfacedet.second_stage import MIN_PROPOSAL_SCORE
from mmfacedet.structures.detections import Detections


def detect_single_scale(
    backend: Backend,
    image: np.ndarray,
    threshold: float,
    long_side: int | None,
) -> Detections:
    """Detect as ``tools/test.py`` does; None is the original size."""
    input_image, factors = letterbox(image, long_side)
    second_stage = get_second_stage(backend)
    min_score = MIN_PROPOSAL_SCORE if second_stage else threshold
    [detections] = backend.detect_batch(input_image[None], min_score)
    if second_stage:
        detections = second_stage.refine_proposals(
            input_image,
            suppress_and_clip(detections, input_image, min_score, backend),
        )
    detections = map_to_image(detections, factors)
    return suppress_and_clip(detections, image, threshold, backend)
