"""The detections of one image, without the image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

_Self = TypeVar('_Self', bound='Detections')


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays with one row for each detection.

    ``len`` counts the rows, and an index, slice or mask copies some.

    Attributes:
        boxes: (n, 4) corners x1, y1, x2, y2 in pixels.
        scores: (n,) confidence scores.
        landmarks: (n, 5, 2) x, y in the same pixels, NaN where unknown; None
            if the model predicts none.
        track_ids: (n,) integers that identify a face across video frames;
            None without tracking.
        labels: (n,) indices into ``class_names``; None for a one-class model.
        class_names: The model's classes; None for a one-class model.
    """

    boxes: np.ndarray
    scores: np.ndarray
    landmarks: np.ndarray | None = None
    track_ids: np.ndarray | None = field(default=None, kw_only=True)
    labels: np.ndarray | None = field(default=None, kw_only=True)
    class_names: tuple[str, ...] | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self: _Self, index: Any) -> _Self:
        rows = np.arange(len(self.scores))[index].reshape(-1)
        landmarks, track_ids = self.landmarks, self.track_ids
        return replace(
            self,
            boxes=self.boxes.take(rows, 0),
            scores=self.scores.take(rows),
            landmarks=None if landmarks is None else landmarks.take(rows, 0),
            track_ids=None if track_ids is None else track_ids.take(rows),
            labels=None if self.labels is None else self.labels.take(rows),
        )

    def count_classes(self) -> dict[str, int]:
        """Return the row count of each class; empty for a one-class model."""
        return {
            name: int(np.count_nonzero(self.labels == index))
            for index, name in enumerate(self.class_names or ())
        }

    def get_long_sides(self) -> np.ndarray:
        """Return the (n,) longer side of each box, in pixels."""
        boxes = self.boxes
        return np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])


def concatenate_detections(parts: Sequence[Detections]) -> Detections:
    """Join the rows of one or more parts, in order.

    Raises:
        ValueError: If only some parts have landmarks, track ids or labels.
    """
    if len(parts) == 1:
        return parts[0]
    return Detections(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        _concatenate_optional(parts, 'landmarks'),
        track_ids=_concatenate_optional(parts, 'track_ids'),
        labels=_concatenate_optional(parts, 'labels'),
        class_names=parts[0].class_names,
    )


def _concatenate_optional(
    parts: Sequence[Detections], name: str
) -> np.ndarray | None:
    arrays = [getattr(part, name) for part in parts]
    missing_count = sum(array is None for array in arrays)
    if missing_count == len(parts):
        return None
    if missing_count:
        raise ValueError(
            f'{name} is None in {missing_count} of {len(parts)} parts'
        )
    return np.concatenate(arrays)
