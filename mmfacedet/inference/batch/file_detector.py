"""Detects in one image or video file, and writes its outputs."""

import contextlib
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median_high
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mmfacedet.inference.batch.journal import FileResult
from mmfacedet.inference.batch.outputs import get_drawn_video_path
from mmfacedet.inference.batch.records import Record
from mmfacedet.inference.batch.source_writer import OutputOptions, SourceWriter
from mmfacedet.inference.counting import CountRow, compute_steady_counts
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.faces import Faces
from mmfacedet.inference.image_inputs import convert_to_bgr
from mmfacedet.inference.sources import Source, format_error
from mmfacedet.inference.video import (
    FrameDetector,
    VideoOptions,
    open_samples,
    select_samples,
)
from mmfacedet.media.pages import Pages, read_for_detection, write_pages
from mmfacedet.media.prefetch import prefetch_items

if TYPE_CHECKING:
    from mmfacedet.media.video.frame import Frame
    from mmfacedet.media.video.loop import FrameImages, Progress

_DecodedSource = tuple[Source, Pages | Exception | None]
_REGION_COLOUR = (255, 160, 0)


@dataclass(frozen=True)
class FileDetector:
    """Can be pickled for a worker process."""

    detector: FaceDetector
    output_options: OutputOptions
    video_options: VideoOptions

    def detect_file(self, source: Source) -> FileResult:
        """Return a summary with either ``error`` or ``count``.

        A video or an animation also has ``frames``, ``usual_count``,
        ``max_frame_count`` and, if tracked, ``track_count``; its ``count`` is
        the highest steady count. That of a multi-page image is the highest of
        its pages. ``notes`` is present if a part of the file cannot be read,
        and ``count_rows`` for the output type ``counts``. A model of several
        classes adds ``class_counts``, each computed as ``count`` is.
        """
        [result] = self._detect_read([_try_read(source)], None)
        return result

    def detect_files(
        self, sources: Iterable[Source], progress: 'Progress | None'
    ) -> Generator[FileResult, None, None]:
        """Like :meth:`detect_file`, decoding the next image meanwhile."""
        decoded = prefetch_items(map(_try_read, sources))
        with contextlib.closing(decoded):
            yield from self._detect_read(decoded, progress)

    def _detect_read(
        self, decoded: Iterable[_DecodedSource], progress: 'Progress | None'
    ) -> Iterator[FileResult]:
        items = ((item, _get_still_image(item[1])) for item in decoded)
        for (source, pages), faces in self.detector.detect_tagged(items):
            yield self._process_source(source, pages, faces, progress)

    def _process_source(
        self,
        source: Source,
        pages: Pages | Exception | None,
        faces: Faces | Exception | None,
        progress: 'Progress | None',
    ) -> FileResult:
        """Write a still image's ``faces``, or detect in other sources."""
        try:
            if isinstance(pages, Exception):
                raise pages
            if isinstance(faces, Exception):
                raise faces
            with SourceWriter(self.output_options, source) as writer:
                if pages is None:
                    summary = self._detect_video(source, writer, progress)
                elif faces is None:
                    summary = self._detect_pages(source, writer, pages)
                else:
                    summary = self._write_still(writer, pages, faces)
        except Exception as error:  # Codecs raise all types.
            return FileResult(dict(error=format_error(source.path, error)))
        if not summary['notes']:
            del summary['notes']
        if 'counts' not in self.output_options.paths:
            del summary['count_rows']
        return FileResult(summary, writer.written, writer.records)

    def _write_still(
        self, writer: SourceWriter, pages: Pages, faces: Faces
    ) -> Record:
        writer.add_faces(faces)
        if 'drawn' in self.output_options.paths:
            writer.write_drawn_image(_draw_faces(self.detector, faces), None)
        summary: Record = dict(count=len(faces))
        if class_counts := faces.count_classes():
            summary['class_counts'] = class_counts
        rows = [(None, None, len(faces), *class_counts.values())]
        return dict(summary, notes=pages.notes, count_rows=rows)

    def _detect_pages(
        self, source: Source, writer: SourceWriter, pages: Pages
    ) -> Record:
        # The pages of a document are unrelated, and have no times.
        options = self.video_options if pages.durations else None
        sequence = _FrameSequence(self, source, writer, options)
        for index, time in select_samples(
            enumerate(pages.get_start_times()),
            lambda item: item[1],
            options.every if options else None,
        ):
            drawn = sequence.add_frame(pages.pixels[index], index, time)
            if drawn is not None:
                pages.pixels[index] = drawn
        if sequence.is_drawn_whole:
            target = self.output_options.paths['drawn'] / source.name
            with writer.write_file(target) as path:
                write_pages(
                    pages._replace(grey=False), pages.format_name, path
                )
        return dict(sequence.finish_summary(), notes=pages.notes)

    def _detect_video(
        self, source: Source, writer: SourceWriter, progress: 'Progress | None'
    ) -> Record:
        # FFmpeg is slow to load, and images do not need it.
        from mmfacedet.media.video.loop import process_video

        sequence = _FrameSequence(self, source, writer, self.video_options)
        video_source = source.live or source.path

        def draw_frames(frames: Iterator['FrameImages']) -> Iterator['Frame']:
            for frame, images in frames:
                drawn = sequence.add_frame(images[0], frame.index, frame.time)
                assert drawn is not None
                frame.replace(drawn)
                yield frame

        if sequence.is_drawn_whole:
            directory = self.output_options.paths['drawn']
            _, notes = process_video(
                video_source,
                draw_frames,
                get_drawn_video_path(directory, source),
                writer.write_file,
                progress=progress,
            )
        else:
            every = self.video_options.every
            with open_samples(video_source, every, progress) as (
                video,
                samples,
            ):
                for frame, images in samples:
                    sequence.add_frame(images[0], frame.index, frame.time)
            notes = video.notes
        return dict(sequence.finish_summary(), notes=notes)


class _FrameSequence:
    """Detects in one file's frames, and summarises them.

    Args:
        options: None for pages, which are neither tracked nor smoothed.

    Attributes:
        is_drawn_whole: Whether the caller must write the drawn frames.
    """

    def __init__(
        self,
        parent: FileDetector,
        source: Source,
        writer: SourceWriter,
        options: VideoOptions | None,
    ) -> None:
        self._detector, self._writer = parent.detector, writer
        self._options = options
        self._frame_detector = options and FrameDetector(
            self._detector, source.path, options
        )
        self._is_drawn = 'drawn' in parent.output_options.paths
        self.is_drawn_whole = self._is_drawn and not (
            options and options.every
        )
        self._rows: list[CountRow] = []
        self._class_rows: dict[str, list[CountRow]] = defaultdict(list)
        self._track_ids: set[int] = set()

    def add_frame(
        self, image: np.ndarray, index: int, time: float
    ) -> np.ndarray | None:
        """Return the drawn frame, if ``is_drawn_whole``."""
        faces = (
            self._frame_detector.detect_frame(image, index, time)
            if self._frame_detector
            else replace(self._detector(image), frame=index, time=time)
        )
        self._writer.add_faces(faces)
        row = CountRow(index, round(time, 3), len(faces))
        self._rows.append(row)
        for name, count in faces.count_classes().items():
            self._class_rows[name].append(row._replace(face_count=count))
        if faces.track_ids is not None:
            self._track_ids.update(faces.track_ids.tolist())
        if self.is_drawn_whole:
            return _draw_faces(self._detector, faces)
        if self._is_drawn:
            drawn = _draw_faces(self._detector, faces)
            self._writer.write_drawn_image(drawn, index)
        return None

    def finish_summary(self) -> Record:
        rows = self._rows
        summary: Record = dict(frames=len(rows))
        if self._options:
            summary['max_frame_count'] = max(row.face_count for row in rows)
            rows = compute_steady_counts(rows)
            summary['usual_count'] = median_high(r.face_count for r in rows)
            if self._options.track:
                summary['track_count'] = len(self._track_ids)
            self._writer.finish_video(rows)
        count = max(row.face_count for row in rows)
        columns = []
        for name, class_rows in self._class_rows.items():
            if self._options:
                class_rows = compute_steady_counts(class_rows)
            columns.append([row.face_count for row in class_rows])
            summary.setdefault('class_counts', {})[name] = max(columns[-1])
        count_rows = [
            (*row, *(column[index] for column in columns))
            for index, row in enumerate(rows)
        ]
        return dict(count=count, **summary, count_rows=count_rows)


def _try_read(source: Source) -> _DecodedSource:
    """Add an image file's pages or its error, and None for a video."""
    if source.is_video:
        return source, None
    try:
        return source, read_for_detection(source.path)
    except Exception as error:
        return source, error


def _get_still_image(pages: Pages | Exception | None) -> np.ndarray | None:
    if isinstance(pages, Pages) and len(pages.pixels) == 1:
        return convert_to_bgr(pages.pixels[0])
    return None


def _draw_faces(detector: FaceDetector, faces: Faces) -> np.ndarray:
    """Like ``Faces.draw``, with the outlines of the detector's regions."""
    image = faces.draw()
    polygons = detector.face_filter.get_polygons(image.shape)
    outlines = [polygon.round().astype(np.int32) for polygon in polygons]
    return cv2.polylines(image, outlines, True, _REGION_COLOUR, 2)
