"""Decides which uncertain detections ``blur`` redacts."""

from dataclasses import dataclass, replace

import numpy as np

from mmfacedet.inference import blur_defaults as defaults
from mmfacedet.inference.backends.base import Backend, get_second_stage
from mmfacedet.inference.rescoring import MIN_RESCORED_SIZE, score_crops
from mmfacedet.structures.detections import Detections


@dataclass(frozen=True)
class ScoreRule:
    """The thresholds of ``blur`` for one model.

    Attributes:
        threshold: The score that the factors in ``blur_defaults`` multiply.
        is_fixed: Whether ``threshold`` alone decides instead.
    """

    threshold: float
    is_fixed: bool

    @property
    def candidate_score(self) -> float:
        """The lowest score that the detector must report."""
        return self._scale_threshold(defaults.CANDIDATE_FACTOR)

    @property
    def confident_score(self) -> float:
        """The score from which a detection needs no confirmation."""
        return self._scale_threshold(defaults.CONFIDENT_FACTOR)

    def _scale_threshold(self, factor: float) -> float:
        if self.is_fixed:
            return self.threshold
        limit = max(self.threshold, defaults.MAX_SCALED_SCORE)
        return min(self.threshold * factor, limit)

    def select_accepted(self, detections: Detections) -> Detections:
        """Return those of one pass that reach their own thresholds."""
        scores, sizes = detections.scores, detections.get_long_sides().clip(1)
        is_accepted = self._compare_with_thresholds(
            detections, self._scale_threshold(defaults.SMALL_FACTOR)
        )
        confident_sizes = np.sort(sizes[scores >= self.confident_score])
        ratio = defaults.CROWD_SIZE_RATIO
        starts, ends = confident_sizes.searchsorted(
            [sizes / ratio, sizes * ratio]
        )
        crowd_counts = ends - starts
        indices = np.flatnonzero(
            ~is_accepted
            & (crowd_counts >= defaults.CROWD_FACE_COUNT)
            & self._compare_with_thresholds(detections, self.candidate_score)
        )
        indices = indices[np.argsort(-scores[indices], kind='stable')]
        limits = defaults.MAX_UNCERTAIN_PER_FACE * crowd_counts[indices]
        is_accepted[indices] = np.arange(len(indices)) < limits
        return detections[is_accepted]

    def _compare_with_thresholds(
        self, detections: Detections, small_threshold: float
    ) -> np.ndarray:
        """Return the (n,) mask of scores that suffice for their box's size."""
        thresholds = np.interp(
            np.log(detections.get_long_sides().clip(1)),
            np.log([defaults.SMALL_SIZE, defaults.LARGE_SIZE]),
            [small_threshold, self._scale_threshold(defaults.LARGE_FACTOR)],
        )
        return detections.scores >= thresholds.astype(detections.scores.dtype)

    def rescore_small(
        self, backend: Backend, image: np.ndarray, detections: Detections
    ) -> Detections:
        """Average the uncertain scores with those in an enlarged crop.

        Zoom has done so for the larger detections, and a cascade for all. A
        score that is accepted at any size is kept, so that ``blur`` redacts
        all that ``detect`` reports. So is the order.
        """
        accepted_score = self._scale_threshold(defaults.SMALL_FACTOR)
        is_uncertain = (detections.scores < accepted_score) & (
            detections.get_long_sides() < MIN_RESCORED_SIZE
        )
        if (
            self.is_fixed
            or get_second_stage(backend)
            or not is_uncertain.any()
        ):
            return detections
        scores = detections.scores.copy()
        scores[is_uncertain] += score_crops(
            backend, image, detections[is_uncertain]
        )
        scores[is_uncertain] /= 2
        return replace(detections, scores=scores)
