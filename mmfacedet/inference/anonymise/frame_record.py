"""The faces of one frame, in a form that outlasts the frame's pixels."""

from typing import NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.structures.detections import Detections

# The track id of a face that belongs to no track.
NO_TRACK = -1


class FrameRecord(NamedTuple):
    """The faces of one image, page or frame.

    Attributes:
        shape: The displayed height and width.
        time: Seconds since the first frame.
        faces: In displayed pixels, without the margin.
        is_kept: (n,) whether each face stays visible.
        face_count: The number of distinct faces, kept ones included.
    """

    shape: tuple[int, ...]
    time: float
    faces: Detections
    is_kept: np.ndarray
    face_count: int

    def get_track_ids(self) -> np.ndarray:
        """Return (n,) ids, with ``NO_TRACK`` where there is none."""
        track_ids = self.faces.track_ids
        if track_ids is None:
            return np.full(len(self.faces), NO_TRACK)
        return track_ids

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise unless the record is for a frame of this (height, width)."""
        if self.shape != shape[:2]:
            raise InputError(
                f'is {shape[1]} x {shape[0]} pixels, but the faces file is '
                f'for {self.shape[1]} x {self.shape[0]}'
            )

    def get_hidden_faces(self) -> Detections:
        return self.faces[~self.is_kept]


def build_record(
    shape: tuple[int, ...], time: float, faces: Detections, face_count: int
) -> FrameRecord:
    """Return a record in which no face is kept."""
    return FrameRecord(
        shape[:2], time, faces, np.zeros(len(faces), bool), face_count
    )
