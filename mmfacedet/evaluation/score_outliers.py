"""Finds the outliers that distort WIDER FACE's min-max normalisation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# The fractions of the scores, at each end, that may be outliers.
_TAIL_FRACTIONS = (0.001, 0.01, 0.1)
# A smaller loss of AP is within the protocol's own discretisation error.
_MIN_AP_LOSS = 0.005


class ScoreOutliers(NamedTuple):
    """Scores far outside the range of the others.

    Attributes:
        indices: (n,) indices of the outliers, the most extreme first.
        inlier_range: The minimum and maximum of the other scores.
        clipped_aps: Each subset's AP with the outliers clipped to that range.
    """

    indices: np.ndarray
    inlier_range: tuple[float, float]
    clipped_aps: dict[str, float]


def find_score_outliers(
    scores: np.ndarray,
    aps: dict[str, float],
    compute_aps: Callable[[np.ndarray], dict[str, float]],
) -> ScoreOutliers | None:
    """Return the outliers among (n,) scores, if they lower an AP.

    Args:
        aps: Each subset's AP with ``scores``.
        compute_aps: Returns those APs for other scores.
    """
    sorted_scores = np.sort(scores)
    outliers = None
    for fraction in _TAIL_FRACTIONS:
        tail_count = int(np.ceil(fraction * len(scores)))
        central_scores = sorted_scores[tail_count:-tail_count]
        if not len(central_scores):
            break
        low, high = central_scores[[0, -1]]
        distances = np.maximum(low - scores, scores - high)
        outlier_mask = distances > high - low
        if not outlier_mask.any():
            continue
        low, high = scores[~outlier_mask].min(), scores[~outlier_mask].max()
        clipped_aps = compute_aps(scores.clip(low, high))
        # A wider tail must explain a further loss.
        if max(clipped_aps[key] - aps[key] for key in aps) >= _MIN_AP_LOSS:
            indices = np.argsort(-distances, kind='stable')
            outliers = ScoreOutliers(
                indices[: outlier_mask.sum()], (low, high), clipped_aps
            )
            aps = clipped_aps
    return outliers
