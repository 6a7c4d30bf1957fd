"""A protocol's match result for each face and each detection."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Matches:
    """The m faces and n detections of all images, concatenated.

    Attributes:
        names: The image names, sorted.
        faces: (m, 4) annotated corners in pixels, in image order.
        face_images: (m,) indices into ``names``.
        counted: (m,) bool, true for the faces that the protocol evaluates.
        face_scores: (m,) the highest score of a detection that overlaps the
            face enough to match; minus infinity if none does.
        boxes: (n, 4) detected corners in pixels, in image order.
        box_images: (n,) indices into ``names``.
        scores: (n,) the detector's own, not normalised.
        on_face: (n,) bool, true if the detection overlaps a face enough to
            match, even if another detection is matched to that face.
        ignored: (n,) bool, true if it is neither a true nor a false positive.
        true_positive_increments: (n,) the change in the true positive count
            when the detection is added to those of higher score.
    """

    names: list[str]
    faces: np.ndarray
    face_images: np.ndarray
    counted: np.ndarray
    face_scores: np.ndarray
    boxes: np.ndarray
    box_images: np.ndarray
    scores: np.ndarray
    on_face: np.ndarray
    ignored: np.ndarray
    true_positive_increments: np.ndarray

    def judge(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Classify the detections that score at least ``threshold``.

        Returns:
            (m,) bool, the counted faces that are detected, and (n,) bool, the
            false positives.
        """
        detected_mask = self.face_scores >= threshold
        detected_mask &= self.counted & (self.face_scores > -np.inf)
        kept_mask = (self.scores >= threshold) & ~self.ignored
        return detected_mask, kept_mask & (self.true_positive_increments == 0)


def get_image_indices(images: Sequence[Sized]) -> np.ndarray:
    """Return the image index of each row of the concatenated arrays."""
    return np.repeat(np.arange(len(images)), [len(rows) for rows in images])


def rank_scores(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the descending order, and the last position of each tie in it."""
    order = np.argsort(-scores, kind='stable')
    return order, np.flatnonzero(np.diff(scores[order], append=-np.inf))
