"""Writes ``labels.jsonl`` one image at a time, so that a run can resume."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.model_labels import (
    FORMAT_VERSION,
    LABELS_FILE_NAME,
    get_image_root,
    get_metadata_path,
    read_label_metadata,
    read_model_labels,
)
from mmfacedet.media.atomic import atomic_write
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import get_landmarks_or_nan

_WRITTEN_BY = 'mmfacedet label'
_ROW_PREFIX = b'{"path":'


class LabelWriter:
    """Appends to the labels of an earlier run, or starts a new file.

    Args:
        image_root: The directory that the images' names are relative to.
        settings: JSON values that determine the labels. They are stored, and
            a later run must repeat them.

    Attributes:
        path: The labels file.
        names: The images that have a row.
        face_count: The number of boxes in all rows.
        ignored_count: The number of ignored boxes in all rows.

    Raises:
        InputError: If ``output_directory`` holds files of the output's names
            from another program, or labels made with other arguments.
    """

    def __init__(
        self,
        output_directory: Path,
        image_root: Path,
        settings: dict[str, Any],
    ) -> None:
        self.path = output_directory / LABELS_FILE_NAME
        self.names: set[str] = set()
        self.face_count = self.ignored_count = 0
        metadata_path = get_metadata_path(self.path)
        metadata = read_label_metadata(self.path)
        if metadata.get('written_by') != _WRITTEN_BY:
            for path in filter(os.path.lexists, (self.path, metadata_path)):
                raise InputError(
                    f'{path} was not written by `{_WRITTEN_BY}`. Choose '
                    'another output directory.'
                )
        if self.path.exists():
            self._resume(
                metadata | {'image_root': str(get_image_root(self.path))},
                settings | {'image_root': str(image_root.resolve())},
            )
            return
        metadata = dict(
            format=FORMAT_VERSION,
            written_by=_WRITTEN_BY,
            image_root=_get_relative_path(image_root, output_directory),
            **settings,
        )
        with atomic_write(metadata_path) as temporary_path:
            text = json.dumps(metadata, indent=2)
            temporary_path.write_text(f'{text}\n', encoding='utf-8')

    def write_row(
        self,
        name: str,
        image_size: tuple[int, int],
        faces: Detections,
        ignored: Detections,
    ) -> None:
        """Append one image.

        Args:
            image_size: The width and height in pixels, after EXIF rotation.
            faces: The detections that become labels, in the same pixels.
            ignored: Those that are neither labels nor background.
        """
        row = dict(
            path=name,
            width=image_size[0],
            height=image_size[1],
            boxes=_round_to_list(faces.boxes, 1),
            scores=_round_to_list(faces.scores, 3),
            landmarks=[
                None if np.isnan(points).any() else _round_to_list(points, 1)
                for points in get_landmarks_or_nan(faces)
            ],
            ignored_boxes=_round_to_list(ignored.boxes, 1),
            ignored_scores=_round_to_list(ignored.scores, 3),
        )
        line = json.dumps(row, separators=(',', ':')) + '\n'
        with self.path.open('ab') as file:
            file.write(line.encode())
        self._count_row(name, len(faces), len(ignored))

    def _count_row(
        self, name: str, face_count: int, ignored_count: int
    ) -> None:
        self.names.add(name)
        self.face_count += face_count
        self.ignored_count += ignored_count

    def _resume(
        self, stored: dict[str, Any], requested: dict[str, Any]
    ) -> None:
        for key, value in requested.items():
            if stored.get(key) != value:
                raise InputError(
                    f'{self.path} was labelled with {key} {stored.get(key)}, '
                    f'not {value}. Repeat those arguments to resume, or '
                    'choose another output directory.'
                )
        _repair_last_line(self.path)
        for record in read_model_labels(self.path):
            ignored_count = int(record.ignored.sum())
            face_count = len(record.boxes) - ignored_count
            self._count_row(record.name, face_count, ignored_count)


def _repair_last_line(path: Path) -> None:
    """Remove a row that a kill truncated; end any other line with LF."""
    content = path.read_bytes()
    last_line = content.rpartition(b'\n')[2]
    if not last_line:
        return
    is_row = _ROW_PREFIX.startswith(last_line[: len(_ROW_PREFIX)])
    if is_row and not _is_json(last_line):
        os.truncate(path, len(content) - len(last_line))
    else:
        with path.open('ab') as file:
            file.write(b'\n')


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _get_relative_path(target: Path, start: Path) -> str:
    """Return a path that stays valid when both directories move together."""
    target, start = target.resolve(), start.resolve()
    if target.anchor != start.anchor:  # Different Windows drives.
        return target.as_posix()
    return Path(os.path.relpath(target, start)).as_posix()


def _round_to_list(values: np.ndarray, decimals: int) -> list:
    return values.astype(np.float64).round(decimals).tolist()
