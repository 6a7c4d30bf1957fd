"""Pairs faces by their boxes, and scores their landmarks."""

from typing import NamedTuple

import numpy as np

from mmfacedet.evaluation.widerface_overlap import compute_paired_iou
from mmfacedet.structures.landmarks import LANDMARKS

MIN_IOU = 0.5


class LandmarkResult(NamedTuple):
    """Both figures are fractions.

    Attributes:
        nme: The mean error of the faces that were found; NaN if none was.
        found: Their fraction of the faces that have landmarks.
    """

    nme: float
    found: float

    @classmethod
    def from_errors(cls, errors: np.ndarray) -> 'LandmarkResult':
        """Sum up at least one face's :func:`compute_face_errors`."""
        valid_errors = errors[~np.isnan(errors)]
        nme = float(valid_errors.mean()) if len(valid_errors) else float('nan')
        return cls(nme, len(valid_errors) / len(errors))

    def __str__(self) -> str:
        return (
            f'Landmark error {self.nme:.2%} of the face size, on the '
            f'{self.found:.1%} of faces that were found'
        )


def match_landmarks(
    boxes: np.ndarray, sources: np.ndarray, landmarks: np.ndarray
) -> np.ndarray:
    """Give each box the landmarks of the source that overlaps it most.

    Args:
        boxes: (n, 4) corners.
        sources: (m, 4) corners, in the same pixels.
        landmarks: The sources' (m, 5, 2) landmarks.

    Returns:
        (n, 5, 2) float32; NaN where no overlap reaches ``MIN_IOU``.
    """
    matched_landmarks = np.full((len(boxes), LANDMARKS, 2), np.nan, np.float32)
    if len(sources):
        overlaps = compute_paired_iou(boxes.T[:, :, None], sources.T[:, None])
        paired = overlaps.max(1) >= MIN_IOU
        matched_landmarks[paired] = landmarks[overlaps.argmax(1)[paired]]
    return matched_landmarks


def compute_face_errors(
    boxes: np.ndarray, landmarks: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """Return the error of each face that has landmarks; NaN if it was missed.

    The error is the mean distance over the known landmarks, divided by the
    root of the box's area. The distance between the eyes would vanish in
    profiles.

    Args:
        boxes: (n, 4) true corners.
        landmarks: (n, 5, 2) true landmarks.
        predicted: (n, 5, 2), from :func:`match_landmarks`.
    """
    known = ~np.isnan(landmarks).any(2)
    annotated_mask = known.any(1)
    distances = np.linalg.norm(predicted - landmarks, axis=2)[annotated_mask]
    sizes = np.sqrt(
        (boxes[annotated_mask, 2:] - boxes[annotated_mask, :2]).prod(1)
    )
    return distances.mean(1, where=known[annotated_mask]) / sizes
