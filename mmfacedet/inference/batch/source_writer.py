"""Writes the outputs of one image or video, each file atomically."""

import contextlib
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np

from mmfacedet.inference.batch.best_crops import BestCrops
from mmfacedet.inference.batch.count_plot import plot_counts
from mmfacedet.inference.batch.outputs import SAMPLES_SUFFIX
from mmfacedet.inference.batch.records import (
    describe_faces,
    format_yolo_labels,
)
from mmfacedet.inference.counting import CountRow
from mmfacedet.inference.faces import Faces
from mmfacedet.inference.sources import Source, escape_path
from mmfacedet.media.atomic import make_temporary_path
from mmfacedet.media.output_directory import OutputDirectory

CROP_MARGIN = 0.2
_JPEG_MAX_SIDE = 65_500


class OutputOptions(NamedTuple):
    """What to write for every source.

    Attributes:
        paths: From ``get_output_paths``.
        with_records: Whether to describe every image's and frame's faces.
        with_image_records: Whether to describe at least still images'.
        replace_labels: Like ``directory.overwrite``, for YOLO labels only.
    """

    directory: OutputDirectory
    paths: dict[str, Path]
    with_records: bool = False
    with_image_records: bool = False
    replace_labels: bool = False


class SourceWriter(contextlib.AbstractContextManager):
    """Keeps all that a block writes for a source, or on an error none of it.

    Attributes:
        written: The files so far.
        records: After the block, as for ``FileResult``.
    """

    def __init__(self, options: OutputOptions, source: Source) -> None:
        self._options, self._source = options, source
        self._paths = options.paths
        self._best_crops = BestCrops(CROP_MARGIN)
        self.written: list[Path] = []
        self.records: bytes | Path = b''
        self._record_file: BinaryIO = io.BytesIO()
        # A video's records need not fit in memory.
        if source.is_video and options.with_records:
            self.records = make_temporary_path(options.directory.root)
            self._record_file = self.records.open('wb')

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if isinstance(self._record_file, io.BytesIO):
            self.records = self._record_file.getvalue()
        self._record_file.close()
        if error_type and isinstance(self.records, Path):
            self.records.unlink(missing_ok=True)
        # An interrupt keeps the crops and labels of the frames so far.
        if error_type and issubclass(error_type, Exception):
            self._options.directory.remove_generated(self.written)

    def add_faces(self, faces: Faces) -> None:
        """Write the outputs of an image or a frame, except the drawn one."""
        name = self._source.name
        stem = (
            str(name.with_suffix(''))
            if faces.frame is None
            else f'{name}/{faces.frame:06}'
        )
        if 'crops' in self._paths:
            for index, crop in enumerate(faces.crop(CROP_MARGIN)):
                self._write_image('crops', f'{stem}_{index}', crop)
        if 'aligned' in self._paths:
            for index, crop in enumerate(faces.align()):
                self._write_image('aligned', f'{stem}_{index}', crop)
        if 'yolo' in self._paths:
            target = self._paths['yolo'] / f'{stem}.txt'
            with self.write_file(target, self._options.replace_labels) as path:
                path.write_bytes(format_yolo_labels(faces).encode())
        if 'best' in self._paths and faces.track_ids is not None:
            assert faces.time is not None
            self._best_crops.add_frame(faces)
            self._write_best_crops(faces.time)
        is_still = faces.frame is None
        if self._options.with_records or (
            is_still and self._options.with_image_records
        ):
            line = json.dumps(describe_faces(faces)) + '\n'
            self._record_file.write(line.encode())

    def write_drawn_image(self, image: np.ndarray, frame: int | None) -> None:
        """Write a still image, or a sampled frame."""
        name = self._source.name
        stem = (
            str(name.with_suffix(''))
            if frame is None
            else f'{name}{SAMPLES_SUFFIX}/{frame:06}'
        )
        self._write_image('drawn', stem, image)

    def finish_video(self, count_rows: Sequence[CountRow]) -> None:
        """Write the outputs that depend on all frames."""
        self._write_best_crops(np.inf)
        if 'plots' in self._paths:
            name = self._source.name
            plot = plot_counts(count_rows, escape_path(name))
            with self.write_file(self._paths['plots'] / f'{name}.svg') as path:
                path.write_bytes(plot.encode())

    @contextlib.contextmanager
    def write_file(
        self, path: Path, overwrite: bool = False
    ) -> Iterator[Path]:
        with self._options.directory.write(path, overwrite) as temporary_path:
            yield temporary_path
        self.written.append(path)

    def _write_best_crops(self, time: float) -> None:
        for track_id, crop in self._best_crops.release_crops(time):
            self._write_image('best', f'{self._source.name}/{track_id}', crop)

    def _write_image(
        self, output_type: str, stem: str, image: np.ndarray
    ) -> None:
        suffix = '.jpg' if max(image.shape) <= _JPEG_MAX_SIDE else '.png'
        target = self._paths[output_type] / f'{stem}{suffix}'
        with self.write_file(target) as path:
            path.write_bytes(cv2.imencode(suffix, image)[1].data)
