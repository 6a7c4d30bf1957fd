"""The text layout that WIDER FACE and FDDB share.

A block is an image's name, a count, and that many rows of numbers.
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.structures.detections import Detections

IMAGE_SUFFIXES = (
    *('.jpg', '.jpeg', '.jfif', '.png', '.bmp'),
    *('.webp', '.tif', '.tiff', '.heic', '.avif'),
)


class FileError(InputError):
    """An error with a file and a line; ``line`` counts from 1, or is 0."""

    def __init__(self, path: str | Path, line: int, reason: str) -> None:
        super().__init__(path, line, reason)
        self.path, self.line, self.reason = str(path), line, reason

    def __str__(self) -> str:
        return f'{format_location(self.path, self.line)}: {self.reason}'


def format_location(path: str, line: int) -> str:
    """Name a file, and its line unless that is 0."""
    return f'{path}, line {line}' if line else path


def read_text(path: str | Path) -> str:
    """Read UTF-8 text, with or without a byte-order mark."""
    try:
        with open(path, encoding='utf-8-sig') as file:  # noqa: PTH123
            return file.read()
    except UnicodeDecodeError as error:
        raise FileError(path, 0, f'not UTF-8 text: {error}.') from None
    except OSError as error:
        raise FileError(path, 0, f'{error.strerror}.') from None


class Block(NamedTuple):
    """One image's part of a file.

    Attributes:
        name: The image's name, with forward slashes.
        rows: (count, columns) float64, all finite.
        start: The index of the name in ``BlockFile.lines``.
    """

    name: str
    rows: np.ndarray
    start: int


class BlockFile:
    """A text file's non-blank lines, with errors that say where they arose."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self._raw = read_text(path).split('\n')
        self.lines = list(filter(None, map(str.strip, self._raw)))

    @cached_property
    def numbers(self) -> list[int]:
        """Where each of ``lines`` is in the file, counting from 1."""
        return [n for n, line in enumerate(self._raw, 1) if line.strip()]

    def make_error(self, index: int, message: str) -> FileError:
        """Make the error for ``lines[index]``."""
        return FileError(self.path, self.numbers[index], message)

    def read_image_names(self) -> list[str]:
        """Read the file as a bare list of images."""
        seen: set[str] = set()
        return [
            self._read_name(index, seen) for index in range(len(self.lines))
        ]

    def read_blocks(self, layouts: Mapping[int, str]) -> Iterator[Block]:
        """Read the file as blocks.

        Args:
            layouts: The column names for each allowed number of columns.
                The file's first row chooses the layout for all. An empty
                block has the first layout's columns.
        """
        seen: set[str] = set()
        empty = np.empty((0, next(iter(layouts))))
        # One call for all rows is several times faster than one a block.
        row_indices = [n for n, line in enumerate(self.lines) if ' ' in line]
        table = parse_table([self.lines[n] for n in row_indices], layouts)
        start = 0
        while start < len(self.lines):
            name = self._read_name(start, seen)
            count = self._read_count(start)
            end = start + 2 + count
            rows = empty
            if count:
                first = bisect_left(row_indices, start + 2)
                last = first + count - 1
                if (
                    table is not None
                    and table.shape[1] in layouts
                    and row_indices[last : last + 1] == [end - 1]
                ):
                    rows = table[first : last + 1]
                else:
                    rows = self._read_rows(start, count, layouts)
                layouts = {rows.shape[1]: layouts[rows.shape[1]]}
            elif end < len(self.lines) and _is_filler(self.lines[end]):
                end += 1
            if end < len(self.lines) and _is_row(self.lines[end]):
                raise self.make_error(
                    end, f'{name} has more rows than its count of {count}.'
                )
            yield Block(name, rows, start)
            start = end

    def _read_name(self, index: int, seen: set[str]) -> str:
        name = self.lines[index].replace('\\', '/')
        if name in seen:
            raise self.make_error(index, f'{name} is listed twice.')
        seen.add(name)
        return name

    def _read_count(self, start: int) -> int:
        name = self.lines[start]
        if start + 1 == len(self.lines):
            raise self.make_error(
                start, f'the file ends before the count of {name!r}.'
            )
        # Some detectors print the count as a float.
        match _parse_numbers(self.lines[start + 1]):
            case [count] if count >= 0 and count.is_integer():
                return int(count)
        raise self.make_error(
            start + 1,
            f'expected the number of faces in {name!r}, found '
            f'{self.lines[start + 1]!r}. Each image takes a line with its '
            'name, a line with the count, and one row a face.',
        )

    def _read_rows(
        self, start: int, count: int, layouts: Mapping[int, str]
    ) -> np.ndarray:
        lines = self.lines[start + 2 : start + 2 + count]
        if len(lines) < count:
            raise self.make_error(
                start + 1,
                f'the count is {count}, but the file ends after '
                f'{len(lines)} more lines.',
            )
        rows = parse_table(lines, layouts)
        if rows is not None:
            return rows
        for offset, line in enumerate(lines):
            row = parse_table([line], layouts)
            if row is None:
                expected = ' or '.join(map(repr, layouts.values()))
                raise self.make_error(
                    start + 2 + offset,
                    f'row {offset + 1} of {count} for {self.lines[start]} '
                    f'must be {expected}, as finite numbers with decimal '
                    f'points and spaces between them; found {line!r}.',
                )
            layouts = {row.shape[1]: layouts[row.shape[1]]}
        raise AssertionError('rows that pass one by one pass together')


def parse_table(
    lines: list[str], widths: Collection[int]
) -> np.ndarray | None:
    """Parse rows of one allowed width; None if any is invalid."""
    if not lines:
        return None
    try:
        rows = np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None
    if rows.shape[1] in widths and np.isfinite(rows).all():
        return rows
    return None


def _parse_numbers(line: str) -> list[float]:
    """Return a line's values, or none if it holds anything else."""
    try:
        values = list(map(float, line.split()))
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def _is_row(line: str) -> bool:
    return len(line.split()) > 1 and bool(_parse_numbers(line))


def _is_filler(line: str) -> bool:
    """Tell the all-zero row that WIDER FACE puts after a count of 0."""
    values = _parse_numbers(line)
    return len(values) > 1 and not any(values)


def xywh_to_xyxy(rows: np.ndarray) -> np.ndarray:
    """Turn rows that begin x, y, w, h into (n, 4) x1, y1, x2, y2."""
    boxes = rows[:, :4].copy()
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def xyxy_to_xywh(boxes: np.ndarray) -> np.ndarray:
    """Turn (n, 4) corners into float64 x, y, w, h; exact for float32."""
    rows = np.array(boxes, np.float64).reshape(-1, 4)
    rows[:, 2:] -= rows[:, :2]
    return rows


def format_block(name: str, detections: Detections) -> str:
    """Write ``x y w h score`` rows, best first, with every digit."""
    rows = np.column_stack([xyxy_to_xywh(detections.boxes), detections.scores])
    rows = rows[np.argsort(-rows[:, 4], kind='stable')]
    lines = [' '.join(map(repr, row)) for row in rows.tolist()]
    return '\n'.join([name, str(len(rows)), *lines, ''])


def get_image_key(path: str, depth: int) -> str:
    """Return a path's last ``depth`` parts, without an image's suffix."""
    key = '/'.join(path.replace('\\', '/').split('/')[-depth:])
    if key.lower().endswith(IMAGE_SUFFIXES):
        return key.rpartition('.')[0]
    return key
