"""The annotation record that every reader returns."""

from typing import NamedTuple

import numpy as np

from mmfacedet.structures.detections import Detections
from mmfacedet.structures.landmarks import LANDMARKS


class ImageRecord(NamedTuple):
    """One image and its annotated faces.

    Attributes:
        name: The path below the image directory, with forward slashes.
        boxes: (n, 4) float32 corners x1, y1, x2, y2 in original pixels.
        ignored: (n,) bool, true for faces that training must take neither
            as positives nor as background.
        landmarks: (n, 5, 2) float32 x, y in original pixels, NaN where
            unknown; None if the annotations have none.
    """

    name: str
    boxes: np.ndarray
    ignored: np.ndarray
    landmarks: np.ndarray | None = None


def get_landmarks_or_nan(record: ImageRecord | Detections) -> np.ndarray:
    """Return (n, 5, 2) landmarks, all NaN if the record has none."""
    if record.landmarks is not None:
        return record.landmarks
    return np.full((len(record.boxes), LANDMARKS, 2), np.nan, np.float32)
