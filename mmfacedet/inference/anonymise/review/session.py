"""The state of one review: its sources, its edits and its background jobs."""

import contextlib
import copy
import dataclasses
import heapq
import os
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
from mmfacedet.inference.anonymise.faces_file import FacesFile, parse_entry
from mmfacedet.inference.anonymise.frame_record import FrameRecord
from mmfacedet.inference.anonymise.redaction import Redactor
from mmfacedet.inference.anonymise.review.editor import Editor
from mmfacedet.inference.anonymise.review.frame_reader import FrameReader
from mmfacedet.inference.anonymise.review.job import Job
from mmfacedet.inference.anonymise.review.previews import (
    encode_preview,
    encode_thumbnail,
)
from mmfacedet.inference.anonymise.review.proposals import propose_entries
from mmfacedet.inference.anonymise.targets import Plan
from mmfacedet.inference.sources import escape_path, format_error

# Seconds between saves while sources are being detected in.
_SAVE_INTERVAL = 5


class ReviewSession(contextlib.AbstractContextManager):
    """Detects in the sources that ``faces_path`` lacks, in the background.

    Attributes:
        sources: The page refers to them by index, never by path.
        lock: Guards ``editor``.
        detection, export: The latest job of each type.
        exported_revision: The editor's revision in the latest export.
    """

    def __init__(
        self, plan: Plan, blurrer: FaceBlurrer, faces_path: Path
    ) -> None:
        self._plan, self._blurrer = plan, blurrer
        self.sources = [source for source, _ in plan.pairs]
        if faces_path.suffix.lower() != '.json':
            raise InputError(f'{faces_path}: the faces file must end in .json')
        is_resumed = os.path.lexists(faces_path)
        file = (FacesFile.read if is_resumed else FacesFile)(faces_path)
        self._names = file.match_sources(self.sources)
        self.lock, self.editor = threading.RLock(), Editor(file)
        for name in self._names.values():
            self.editor.open_source(name, file.entries[name])
        if not is_resumed:
            self.editor.save()  # Fails now if the path is not writable.
        self._errors: dict[Path, str] = {}
        # Two, so that thumbnails do not move the position in a video.
        self._reader, self._thumbnail_reader = FrameReader(), FrameReader()
        self.export: Job | None = None
        self.exported_revision: int | None = None
        pending = [path for path in self.sources if path not in self._names]
        self.detection = Job(
            len(pending), lambda job: self._detect_sources(job, pending)
        )

    def __exit__(self, *_: object) -> None:
        for job in filter(None, (self.detection, self.export)):
            job.cancel()
            job.wait_until_finished()
        self._reader.close()
        self._thumbnail_reader.close()

    def get_name(self, index: int) -> str:
        """Return a source's key in the faces file."""
        if not 0 <= index < len(self.sources):
            raise InputError(f'there is no source {index}')
        source = self.sources[index]
        if source not in self._names:
            pending = f'{escape_path(source)}: detection has not finished'
            raise InputError(self._errors.get(source, pending))
        return self._names[source]

    def get_index(self, name: str) -> int:
        return [self._names.get(path) for path in self.sources].index(name)

    def describe_status(self) -> dict[str, Any]:
        with self.lock:
            editor = self.editor
            return dict(
                revision=editor.revision,
                facesPath=escape_path(editor.file.path),
                canUndo=bool(editor.undo_stack),
                canRedo=bool(editor.redo_stack),
                detection=self.detection.describe_progress(),
                export=self.export and self.export.describe_progress(),
                isExportCurrent=self.exported_revision == editor.revision,
            )

    def describe_sources(self) -> list[dict[str, Any]]:
        with self.lock:
            descriptions = []
            for source, output in self._plan.pairs:
                times = self.editor.times.get(
                    self._names.get(source, ''), np.empty(0)
                )
                descriptions.append(
                    dict(
                        name=escape_path(source),
                        output=escape_path(output),
                        error=self._errors.get(source),
                        frameCount=len(times),
                        duration=float(times[-1]) if len(times) else 0,
                    )
                )
            return descriptions

    def describe_tracks(self, offset: int, count: int) -> dict[str, Any]:
        """Return a part of the list of all tracks, doubtful ones first."""
        with self.lock:
            tracks = [
                (index, key, track)
                for index, source in enumerate(self.sources)
                if source in self._names
                for key, track in self.editor.tracks[
                    self._names[source]
                ].items()
            ]
            selected = heapq.nsmallest(
                offset + count, tracks, lambda item: item[2].get_sort_key()
            )[offset:]
            items = []
            for index, key, track in selected:
                times = self.editor.times[self.get_name(index)]
                items.append(
                    dict(
                        dataclasses.asdict(track),
                        source=index,
                        id=key if isinstance(key, int) else None,
                        doubtful=track.is_doubtful,
                        times=times[[track.first, track.last]].tolist(),
                    )
                )
        return dict(
            items=items,
            total=len(tracks),
            uncheckedCount=sum(
                track.is_doubtful and not track.checked for *_, track in tracks
            ),
        )

    def render_frame(
        self, index: int, frame: int, max_side: int, is_redacted: bool
    ) -> bytes:
        pixels, record = self._read_frame(self._reader, index, frame)
        if is_redacted:
            Redactor(self._blurrer.style).redact_image(
                pixels, record.get_hidden_faces(), np.empty((0, 4))
            )
        return encode_preview(pixels, max_side)

    def render_thumbnail(self, index: int, frame: int, row: int) -> bytes:
        with self.lock:
            face = self.editor.get_face(self.get_name(index), frame, row)
        pixels, _ = self._read_frame(self._thumbnail_reader, index, frame)
        return encode_thumbnail(pixels, face['box'])

    def start_export(self) -> None:
        """Write the outputs as they are now; later edits do not apply."""
        with self.lock:
            if self.detection.is_running:
                raise InputError('detection has not finished')
            if self.export and self.export.is_running:
                raise InputError('an export is running')
            file, revision = copy.copy(self.editor.file), self.editor.revision
            file.entries = {k: list(v) for k, v in file.entries.items()}
            self.exported_revision = None
            self.export = Job(
                len(self.sources),
                lambda job: self._export_sources(job, file, revision),
            )

    def _read_frame(
        self, reader: FrameReader, index: int, frame: int
    ) -> tuple[np.ndarray, FrameRecord]:
        with self.lock:
            name = self.get_name(index)
            self.editor.get_entry(name, frame)
            record = parse_entry(self.editor.file.entries[name][frame])
            times = self.editor.times[name]
        pixels = reader.read_frame(self.sources[index], frame, times)
        record.check_shape(pixels.shape)
        return pixels, record

    def _detect_sources(self, job: Job, sources: list[Path]) -> None:
        saved_time = time.monotonic()
        try:
            for source in sources:
                try:
                    entries = propose_entries(
                        source, self._blurrer, job.report_frame
                    )
                except Exception as error:  # Codecs raise all types.
                    self._errors[source] = format_error(source, error)
                    job.report_file(self._errors[source])
                    continue
                with self.lock:
                    self.editor.open_source(escape_path(source), entries)
                    self._names[source] = escape_path(source)
                    if time.monotonic() > saved_time + _SAVE_INTERVAL:
                        self.editor.save()
                        saved_time = time.monotonic()
                job.report_file()
        finally:
            if sources:
                with self.lock:
                    self.editor.save()

    def _export_sources(
        self, job: Job, file: FacesFile, revision: int
    ) -> None:
        pairs = []
        for source, output in self._plan.pairs:
            if source in self._names:
                pairs.append((source, output))
            else:
                job.report_file(
                    self._errors.get(source, f'{source}: was not detected in')
                )
        for result in self._blurrer.replace_faces(file).run_plan(
            self._plan._replace(pairs=pairs), job.report_frame
        ):
            notes = [
                f'{escape_path(result.source)}: {note}'
                for note in result.notes
            ]
            job.report_file(result.error, notes)
        self.exported_revision = revision
