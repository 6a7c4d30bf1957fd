"""The score threshold that serves a purpose best."""

from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from mmfacedet.evaluation.matches import Matches, rank_scores


class OperatingPoint(NamedTuple):
    """What keeping the detections that score at least ``threshold`` gives.

    Attributes:
        threshold: On the detector's own scale.
        count_error: The mean over the images of the absolute difference
            between detections and faces, leaving out the ignored of both.
    """

    threshold: float
    precision: float
    recall: float
    f1: float
    false_positives: int
    count_error: float


class Thresholds(NamedTuple):
    """Of equally good thresholds, each is the highest.

    Attributes:
        f1: The highest F1.
        counting: The lowest count error.
        recall: The first to reach the target recall; None if none does.
    """

    f1: OperatingPoint
    counting: OperatingPoint
    recall: OperatingPoint | None


def find_best_thresholds(matches: Matches, target_recall: float) -> Thresholds:
    """Try every distinct score of at least one detection."""
    order, ends = rank_scores(matches.scores)
    scores = matches.scores[order][ends]
    retained = ~matches.ignored[order]
    detection_counts = retained.cumsum()[ends]
    true_positive_counts = matches.true_positive_increments[order].cumsum()[
        ends
    ]
    faces = np.bincount(
        matches.face_images[matches.counted], minlength=len(matches.names)
    )
    recall = true_positive_counts / max(faces.sum(), 1)
    f1 = (
        2
        * true_positive_counts
        / np.maximum(detection_counts + faces.sum(), 1)
    )
    changes = np.zeros(len(order), int)
    changes[retained] = _compute_count_error_changes(
        matches.box_images[order[retained]], faces
    )
    count_error = (faces.sum() + changes.cumsum()[ends]) / len(faces)

    def get_operating_point(index: np.intp) -> OperatingPoint:
        below = scores[index + 1 :].max(initial=-np.inf)
        return OperatingPoint(
            _round_threshold(float(scores[index]), below),
            float(
                true_positive_counts[index] / max(detection_counts[index], 1)
            ),
            float(recall[index]),
            float(f1[index]),
            int(detection_counts[index] - true_positive_counts[index]),
            float(count_error[index]),
        )

    reached = recall >= target_recall
    return Thresholds(
        get_operating_point(f1.argmax()),
        get_operating_point(count_error.argmin()),
        get_operating_point(reached.argmax()) if reached.any() else None,
    )


def _compute_count_error_changes(
    images: np.ndarray, faces: np.ndarray
) -> np.ndarray:
    """Return each detection's change to its image's count error: -1 or 1.

    Args:
        images: (n,) the image of each detection, best first.
        faces: Each image's number of faces.
    """
    order = np.argsort(images, kind='stable')
    grouped = images[order]
    earlier = np.empty(len(images), int)
    earlier[order] = np.arange(len(images)) - np.searchsorted(grouped, grouped)
    return np.where(earlier < faces[images], -1, 1)


def _round_threshold(score: float, below: float) -> float:
    """Round down to a number that is easy to type and exceeds ``below``."""
    for digits in range(3, 17):
        rounded = float(
            Context(digits, ROUND_FLOOR).create_decimal(repr(score))
        )
        if rounded > below:
            return rounded
    return score
