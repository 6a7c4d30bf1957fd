"""Selects the best crop of each track."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mmfacedet.inference.faces import Faces

# Sharpness is measured at this size, so a smaller face measures as blurred.
_MEASURED_SIDE = 112
# A crop is released from memory once it is this many seconds old.
_RELEASE_SECONDS = 5
_TRUNCATED_FACTOR = 0.25


class _Candidate(NamedTuple):
    crop: np.ndarray
    time: float


class BestCrops:
    """Holds one crop for each recent track.

    Args:
        margin: As for :meth:`Faces.crop`.
    """

    def __init__(self, margin: float) -> None:
        self._margin = margin
        self._qualities: dict[int, float] = {}
        self._candidates: dict[int, _Candidate] = {}

    def add_frame(self, faces: Faces) -> None:
        assert faces.track_ids is not None and faces.time is not None
        for index, track_id in enumerate(faces.track_ids.tolist()):
            face = faces[index]
            quality = compute_quality(face)
            if quality > self._qualities.get(track_id, -1):
                self._qualities[track_id] = quality
                [crop] = face.crop(self._margin)
                self._candidates[track_id] = _Candidate(crop, faces.time)

    def release_crops(
        self, time: float = np.inf
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield and forget the old crops, or by default all, with their ids.

        A track may come again later, with a better crop.
        """
        for track_id, candidate in list(self._candidates.items()):
            if time - candidate.time > _RELEASE_SECONDS:
                yield track_id, self._candidates.pop(track_id).crop


def compute_quality(face: Faces) -> float:
    """Rate one face by its score, sharpness, pose and completeness."""
    [crop], [box] = face.crop(), face.boxes
    if not crop.size:
        return 0
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    is_large = min(grey.shape) > _MEASURED_SIDE
    method = cv2.INTER_AREA if is_large else cv2.INTER_LINEAR
    grey = cv2.resize(grey, (_MEASURED_SIDE,) * 2, interpolation=method)
    # The central half, without the background.
    quarter = _MEASURED_SIDE // 4
    centre = grey[quarter:-quarter, quarter:-quarter]
    quality = (
        face.scores[0] ** 2 * abs(cv2.Laplacian(centre, cv2.CV_32F)).mean()
    )
    height, width = face.image.shape[:2]
    if box[:2].min() < 1 or box[2] > width - 1 or box[3] > height - 1:
        quality *= _TRUNCATED_FACTOR
    if face.landmarks is not None:
        # In a frontal face, the nose is equally far from both eyes.
        eyes, nose = face.landmarks[0, :2], face.landmarks[0, 2]
        near, far = sorted(np.linalg.norm(eyes - nose, axis=1))
        quality *= (near + 1) / (far + 1)
    return float(quality)
