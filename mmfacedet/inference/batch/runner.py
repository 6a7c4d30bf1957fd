"""Detects in many files. An error in one file skips only that file."""

import contextlib
import json
from collections.abc import Collection, Generator, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mmfacedet.inference.batch.file_detector import FileDetector
from mmfacedet.inference.batch.journal import FileResult, Journal
from mmfacedet.inference.batch.outputs import (
    ExistingOutputs,
    get_output_paths,
    list_excluded_directories,
)
from mmfacedet.inference.batch.records import Record
from mmfacedet.inference.batch.source_writer import OutputOptions
from mmfacedet.inference.batch.tables import RECORD_TYPES, Tables
from mmfacedet.inference.batch.workers import (
    check_worker_count,
    map_in_workers,
)
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.sources import Source, escape_path, find_sources
from mmfacedet.inference.video import VideoOptions
from mmfacedet.media.atomic import remove_stale_files
from mmfacedet.media.live_source import LiveSource, check_recordings_preserved
from mmfacedet.media.output_directory import OutputDirectory

if TYPE_CHECKING:
    from mmfacedet.media.video.loop import Progress


class DetectionJob:
    """Lists the sources and checks the outputs, before a model is loaded.

    Args:
        paths: Images, videos and directories, or one live source.
        output_directory: None writes nothing.
        output_types: Keys of ``OUTPUT_NAMES``.
        with_faces: Add a still image's size and faces to its report.

    Attributes:
        sources, ignored: From ``find_sources``.
        paths: The file or directory of each output type.
    """

    def __init__(
        self,
        paths: Iterable[str | Path] | LiveSource,
        output_directory: Path | None,
        output_types: Collection[str],
        video_options: VideoOptions,
        *,
        overwrite: bool = False,
        replace_labels: bool = False,
        with_faces: bool = False,
        worker_count: int = 1,
    ) -> None:
        check_worker_count(worker_count)
        root = output_directory or Path()
        directory = OutputDirectory(root, overwrite)
        excluded = (
            list_excluded_directories(directory) if output_directory else []
        )
        self.paths = get_output_paths(root, output_types)
        self.ignored: list[Path] = []
        if isinstance(paths, LiveSource):
            self.sources = [Source(paths.name, paths.file_name, paths)]
            if not overwrite:
                check_recordings_preserved(self.paths.values())
        else:
            self.sources, self.ignored = find_sources(paths, excluded)
        self._existing = ExistingOutputs(
            directory, self.paths, self.sources, replace_labels
        )
        self._options = OutputOptions(
            directory,
            self.paths,
            with_records=not RECORD_TYPES.isdisjoint(output_types),
            with_image_records=with_faces,
            replace_labels=replace_labels,
        )
        self._output_directory = output_directory
        self._video_options = video_options
        self._worker_count = min(worker_count, len(self.sources))

    def detect_files(
        self,
        detector: FaceDetector,
        settings: object,
        resume: bool = False,
        progress: 'Progress | None' = None,
    ) -> Generator[tuple[Record, bool], None, None]:
        """Yield each source's report, and whether it is from an earlier run.

        A report has ``file``, and either ``error`` or the summary of
        :meth:`FileDetector.detect_file`. The tables appear at the end.

        Args:
            settings: As for :class:`Journal`.
            progress: Is not called if there are several workers.
        """
        options = self._options
        file_detector = FileDetector(detector, options, self._video_options)

        def process_sources(sources: Iterator[Source]) -> Iterator[FileResult]:
            if self._worker_count == 1:
                return file_detector.detect_files(sources, progress)
            return map_in_workers(
                file_detector.detect_file, sources, self._worker_count
            )

        with_records = options.with_records or options.with_image_records
        journal = Journal(
            self._output_directory, [settings, with_records], resume
        )
        results = journal.process_items(
            self.sources,
            lambda source: source.path,
            self._existing.list_files,
            process_sources,
        )
        tables = Tables(
            options.directory,
            self.paths,
            self._video_options.track,
            detector.class_names,
        )
        with contextlib.ExitStack() as stack:
            if self._output_directory:
                # Interrupted workers leave the records of finished videos.
                stack.callback(remove_stale_files, self._output_directory)
            stack.enter_context(tables)
            stack.callback(results.close)
            for source, result in zip(self.sources, results, strict=True):
                report = dict(file=escape_path(source.path), **result.summary)
                if 'error' not in report:
                    if not result.is_resumed:
                        self._existing.remove_obsolete(source, result.outputs)
                    records: Iterable[Record] = map(json.loads, result.records)
                    if options.with_image_records and 'frames' not in report:
                        records = list(records)
                        report |= records[0]
                    count_rows = report.pop('count_rows', ())
                    tables.add_source(source, records, count_rows)
                yield report, result.is_resumed
