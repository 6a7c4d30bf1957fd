"""Summarises each track of a source, for the list on the review page."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mmfacedet.inference.anonymise.faces_file import get_track_id
from mmfacedet.inference.anonymise.frame_record import NO_TRACK

# A track's id, or the frame and the row of a face without one.
TrackKey = int | tuple[int, int]
# A track whose best score is lower is listed first.
DOUBTFUL_SCORE = 0.5


@dataclass(slots=True)
class Track:
    """A face over one or more frames.

    Attributes:
        frame, row: Where the face has its best score.
        first, last: Frame indices, inclusive.
        box_count, kept_count: Its boxes, and those that stay visible.
    """

    frame: int
    row: int
    score: float
    first: int
    last: int
    suggested: bool
    added: bool
    checked: bool = True
    box_count: int = 0
    kept_count: int = 0

    @property
    def is_doubtful(self) -> bool:
        return self.suggested or self.score < DOUBTFUL_SCORE

    def get_sort_key(self) -> tuple[bool, float]:
        """Order possible misses first, the likeliest first; then by score."""
        return (
            not self.suggested,
            -self.score if self.suggested else self.score,
        )


def get_track_key(face: dict[str, Any], frame: int, row: int) -> TrackKey:
    track_id = get_track_id(face)
    return (frame, row) if track_id == NO_TRACK else track_id


def summarise_tracks(
    entries: Sequence[str], start: int = 0
) -> dict[TrackKey, Track]:
    """Return the tracks in consecutive entries, from frame ``start``."""
    tracks: dict[TrackKey, Track] = {}
    best: dict[TrackKey, list[tuple[int, int]]] = defaultdict(list)
    for frame, entry in enumerate(entries, start):
        for row, face in enumerate(json.loads(entry)['faces']):
            key, score = get_track_key(face, frame, row), face.get('score', 1)
            if (track := tracks.get(key)) is None:
                origin = face.get('suggested', False), face.get('added', False)
                track = Track(frame, row, score, frame, frame, *origin)
                tracks[key] = track
            if score > track.score:
                track.score, best[key] = score, []
            if score == track.score:
                best[key].append((frame, row))
            track.last = frame
            track.box_count += 1
            track.kept_count += face.get('keep', False)
            track.checked &= face.get('checked', False)
    for key, positions in best.items():
        # Propagated boxes repeat a detection's score on both sides of it.
        tracks[key].frame, tracks[key].row = positions[len(positions) // 2]
    return tracks
