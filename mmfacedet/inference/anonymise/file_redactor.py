"""Reads one image or video file, redacts its frames, and writes it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.corrections import Corrections
from mmfacedet.inference.anonymise.detection import RedactionDetector
from mmfacedet.inference.anonymise.frame_record import FrameRecord
from mmfacedet.inference.anonymise.redaction import Redactor, Style
from mmfacedet.inference.anonymise.scanning import (
    scan_frames,
    scan_pages,
)
from mmfacedet.media.atomic import FileWriter
from mmfacedet.media.live_source import LiveSource
from mmfacedet.media.pages import read_pages, select_format, write_pages
from mmfacedet.media.video.frame import Frame
from mmfacedet.media.video.loop import FrameImages, Progress, process_video

_Frame = TypeVar('_Frame')


class Blurred(NamedTuple):
    """The result for one file.

    Attributes:
        frames: Frames or pages written.
        faces: The largest face count in one of them.
        error: Why nothing was written, or None.
        notes: Messages about the parts of the source that were not read.
    """

    source: Path
    output: Path
    frames: int = 0
    faces: int = 0
    error: str | None = None
    notes: tuple[str, ...] = ()


class Task(NamedTuple):
    """One source, with its entries in the faces file if there is one."""

    source: Path
    output: Path
    entries: list[str] | None
    live: LiveSource | None


@dataclass(frozen=True)
class FileRedactor:
    """Redacts the faces in ``records``, or else those that it detects.

    Attributes:
        detector: None if the records come from a faces file.
        audio: Whether a video keeps its audio.
    """

    style: Style
    corrections: Corrections
    detector: RedactionDetector | None
    audio: bool

    def write_image(
        self,
        task: Task,
        write_file: FileWriter,
        records: list[FrameRecord] | None,
    ) -> Blurred:
        source, output, *_ = task
        pages = read_pages(source)
        format_name = select_format(pages, output)
        pages = pages._replace(grey=pages.grey and not self.style.overlay)
        records = records or scan_pages(pages, self._get_detector())
        redactor = Redactor(self.style, is_sequence=bool(pages.durations))
        counts, changed_boxes = [], []
        for page, record in _pair_with_records(pages.pixels, records):
            faces, regions = self.corrections.select_hidden(record, page.shape)
            changed_boxes.append(redactor.redact_image(page, faces, regions))
            counts.append(min(record.face_count, len(faces)))
        # The writer frees each page once it is converted.
        del page
        with write_file(output) as temporary_path:
            write_pages(pages, format_name, temporary_path, changed_boxes)
        return Blurred(
            source, output, len(counts), max(counts), notes=pages.notes
        )

    def write_video(
        self,
        task: Task,
        write_file: FileWriter,
        records: list[FrameRecord] | None,
        progress: Progress | None,
    ) -> Blurred:
        source, output, _, live = task
        max_count = 0
        redactor = Redactor(self.style, is_sequence=True)

        def redact_frames(frames: Iterator[FrameImages]) -> Iterator[Frame]:
            nonlocal max_count
            for frame, record in (
                scan_frames(frames, self._get_detector())
                if records is None
                else _pair_with_records(
                    (frame for frame, _ in frames), records
                )
            ):
                faces, regions = self.corrections.select_hidden(
                    record, frame.shape
                )
                redactor.redact_frame(frame, faces, regions)
                max_count = max(max_count, min(record.face_count, len(faces)))
                yield frame

        frame_count, notes = process_video(
            live or source,
            redact_frames,
            output,
            write_file,
            self.audio,
            progress,
        )
        return Blurred(
            source, output, frame_count, max_count, notes=tuple(notes)
        )

    def _get_detector(self) -> RedactionDetector:
        assert self.detector is not None
        return self.detector


def _pair_with_records(
    frames: Iterable[_Frame], records: list[FrameRecord]
) -> Iterator[tuple[_Frame, FrameRecord]]:
    """Like a strict ``zip``, with a message for the user."""
    message = (
        f'the faces file lists {len(records):,} frames, but the source has'
    )
    frame_count = 0
    for frame_count, frame in enumerate(frames, 1):
        if frame_count > len(records):
            raise InputError(f'{message} more')
        yield frame, records[frame_count - 1]
    if frame_count < len(records):
        raise InputError(f'{message} {frame_count:,}')
