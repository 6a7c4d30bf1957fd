"""Edits a faces file, saves each edit, and undoes and redoes them."""

import json
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.faces_file import FacesFile, check_box
from mmfacedet.inference.anonymise.review.tracks import (
    Track,
    TrackKey,
    get_track_key,
    summarise_tracks,
)

MAX_UNDO_COUNT = 500


class Edit(NamedTuple):
    """Replaces the entries of all frames of one track.

    Attributes:
        name: The source's key in the faces file.
        start: The frame of the first of ``entries``.
        frame: The frame that the user saw.
    """

    name: str
    key: TrackKey
    start: int
    entries: list[str]
    frame: int


class Editor:
    """The edits of one faces file. It is not thread-safe.

    Attributes:
        tracks, times: Each opened source's tracks, and its (frames,) seconds.
        revision: Increases with each change.
    """

    def __init__(self, file: FacesFile) -> None:
        self.file = file
        self.tracks: dict[str, dict[TrackKey, Track]] = {}
        self.times: dict[str, np.ndarray] = {}
        self.undo_stack: deque[Edit] = deque(maxlen=MAX_UNDO_COUNT)
        self.redo_stack: deque[Edit] = deque()
        self.revision = 0
        self._saved_version = self._read_version()

    def open_source(self, name: str, entries: list[str]) -> None:
        """Make a source editable, without saving."""
        self.file.entries[name] = entries
        self.tracks[name] = summarise_tracks(entries)
        times = [json.loads(entry).get('time', 0) for entry in entries]
        self.times[name] = np.array(times, float)
        self.revision += 1

    def save(self) -> None:
        """Save, unless that would discard another program's changes."""
        if self._read_version() not in (self._saved_version, None):
            raise InputError(
                f'{self.file.path} was changed by another program. Start '
                '`mmfacedet review` again to load it.'
            )
        self.file.save()
        self._saved_version = self._read_version()

    def get_entry(self, name: str, frame: int) -> dict[str, Any]:
        entries = self.file.entries[name]
        if not 0 <= frame < len(entries):
            raise InputError(f'{name} has no frame {frame}')
        return json.loads(entries[frame])

    def get_face(self, name: str, frame: int, row: int) -> dict[str, Any]:
        faces = self.get_entry(name, frame)['faces']
        if not 0 <= row < len(faces):
            raise InputError(f'frame {frame} of {name} has no face {row}')
        return faces[row]

    def mark_face(
        self,
        name: str,
        frame: int,
        row: int,
        keep: bool | None,
        is_whole_track: bool = True,
    ) -> None:
        """Mark a face as checked, and set ``keep`` unless it is None."""
        key = get_track_key(self.get_face(name, frame, row), frame, row)
        track = self.tracks[name][key]
        entries = self.file.entries[name][track.first : track.last + 1]
        frames = range(track.first, track.last + 1)
        for index in frames if is_whole_track else [frame]:
            entry = self.get_entry(name, index)
            for face_row, face in enumerate(entry['faces']):
                if get_track_key(face, index, face_row) == key:
                    face['checked'] = True
                    if keep is not None:
                        face['keep'] = keep
                    entries[index - track.first] = json.dumps(entry)
        self._commit(Edit(name, key, track.first, entries, frame))

    def add_face(
        self,
        name: str,
        frame: int,
        box: list[float],
        duration: float,
        track_id: int | None = None,
    ) -> int:
        """Add a face, or a keyframe of an added one; return the track id.

        Between its keyframes a box is interpolated linearly.

        Args:
            box: Corners in the frame's pixels.
            duration: The seconds from ``frame`` that a new face lasts.
            track_id: The added face whose span is extended to ``frame``.
        """
        entry, tracks = self.get_entry(name, frame), self.tracks[name]
        try:
            check_box(box, entry['width'], entry['height'])
        except ValueError as error:
            raise InputError(str(error)) from None
        if track_id is None:
            ids = (key for key in tracks if isinstance(key, int))
            track_id, times = max(ids, default=-1) + 1, self.times[name]
            first = last = frame
            if times[-1]:
                end = times.searchsorted(times[frame] + duration + 1e-4)
                last = max(int(end) - 1, frame)
        elif track_id in tracks and tracks[track_id].added:
            first = min(tracks[track_id].first, frame)
            last = max(tracks[track_id].last, frame)
        else:
            raise InputError(f'{name} has no added face with id {track_id}')
        entries = [self.get_entry(name, i) for i in range(first, last + 1)]
        faces = [_find_or_add_face(entry, track_id) for entry in entries]
        faces[frame - first].update(box=box, keyframe=True)
        _interpolate_boxes(entries, faces)
        texts = list(map(json.dumps, entries))
        self._commit(Edit(name, track_id, first, texts, frame))
        return track_id

    def undo_edit(self) -> Edit | None:
        return self._replay(self.undo_stack, self.redo_stack)

    def redo_edit(self) -> Edit | None:
        return self._replay(self.redo_stack, self.undo_stack)

    def _replay(self, source: deque[Edit], target: deque[Edit]) -> Edit | None:
        if not source:
            return None
        target.append(self._apply(source[-1]))
        return source.pop()

    def _commit(self, edit: Edit) -> None:
        self.undo_stack.append(self._apply(edit))
        self.redo_stack.clear()

    def _apply(self, edit: Edit) -> Edit:
        """Apply and save an edit, or change nothing; return its inverse."""
        entries = self.file.entries[edit.name]
        span = slice(edit.start, edit.start + len(edit.entries))
        inverse = edit._replace(entries=entries[span])
        entries[span] = edit.entries
        try:
            self.save()
        except BaseException:
            entries[span] = inverse.entries
            raise
        tracks = self.tracks[edit.name]
        if track := summarise_tracks(edit.entries, edit.start).get(edit.key):
            tracks[edit.key] = track
        else:
            del tracks[edit.key]
        self.revision += 1
        return inverse

    def _read_version(self) -> tuple[int, int] | None:
        if not self.file.path.exists():
            return None
        status = self.file.path.stat()
        return status.st_mtime_ns, status.st_size


def _find_or_add_face(entry: dict[str, Any], track_id: int) -> dict[str, Any]:
    for face in entry['faces']:
        if face.get('id') == track_id:
            return face
    entry['faces'].append(
        dict(box=None, id=track_id, added=True, checked=True)
    )
    return entry['faces'][-1]


def _interpolate_boxes(
    entries: list[dict[str, Any]], faces: list[dict[str, Any]]
) -> None:
    """Set the box of each entry's face from the keyframes among ``faces``."""
    # As fractions, since the frame size may change.
    sizes = np.array([[e['width'], e['height']] * 2 for e in entries])
    keyframes = [i for i, face in enumerate(faces) if face.get('keyframe')]
    corners = np.array([faces[i]['box'] / sizes[i] for i in keyframes])
    columns = [np.interp(range(len(faces)), keyframes, c) for c in corners.T]
    boxes = (np.transpose(columns) * sizes).round(1).tolist()
    for face, box in zip(faces, boxes, strict=True):
        face['box'] = box
