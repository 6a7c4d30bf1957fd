"""Records each finished file, so that an interrupted job can be resumed.

The journal is a hidden, append-only file in the output directory. An entry
is the line ``KEY BYTE_COUNT CRC32``, a line with the file's summary as JSON,
and a line for each of its records. The key is a digest of the settings and of
the path, size and modification time of the source and its outputs. So any
change to those invalidates the entry, and the journal holds no file name.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from mmfacedet import __version__
from mmfacedet.media.atomic import atomic_write

JOURNAL_NAME = '.mmfacedet-journal'
_HEADER = re.compile(rb'([0-9a-f]{32}) (\d{1,18}) (\d{1,10})\n')
_MAX_HEADER_SIZE = 64

Item = TypeVar('Item')


class FileResult(NamedTuple):
    """What processing one file returns.

    Attributes:
        summary: JSON data. With the key ``error``, the file is not journalled.
        outputs: The files that were written for it.
        records: Lines of text, or a temporary file that holds them, which is
            deleted once it has been read.
    """

    summary: dict[str, Any]
    outputs: Sequence[Path] = ()
    records: bytes | Path = b''


class FinishedFile(NamedTuple):
    """A new or journalled result. Read ``records`` before the next result.

    Only a new result has ``outputs``.
    """

    summary: dict[str, Any]
    records: Iterator[bytes]
    is_resumed: bool
    outputs: Sequence[Path] = ()


def compute_fingerprint(prefix: object, paths: Iterable[str | Path]) -> str:
    """Digest JSON data with the files' paths, sizes and modification times."""
    states: list[tuple] = []
    for path in sorted({str(Path(path).absolute()) for path in paths}):
        try:
            status = Path(path).stat()
            states.append((path, status.st_size, status.st_mtime_ns))
        except OSError:
            states.append((path,))
    text = json.dumps([prefix, states], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Journal:
    """The journal of one output directory.

    Args:
        output_directory: None keeps no journal.
        settings: JSON data with everything else that determines the results.
        resume: Whether to reuse entries, and not only write them.
    """

    def __init__(
        self, output_directory: Path | None, settings: object, resume: bool
    ) -> None:
        self._path = output_directory and output_directory / JOURNAL_NAME
        self._settings = compute_fingerprint([__version__, settings], ())
        self._resume = resume

    def process_items(
        self,
        items: Sequence[Item],
        get_source: Callable[[Item], Path],
        list_outputs: Callable[[Item], Iterable[Path]],
        process: Callable[[Iterator[Item]], Iterator[FileResult]],
    ) -> Generator[FinishedFile, None, None]:
        """Yield every item's result in order, processing only unfinished ones.

        Args:
            list_outputs: Returns the outputs that an item has from an earlier
                run, to compare with that run's ``FileResult.outputs``.
            process: Maps the unfinished items to their results, in order. It
                must return a generator.
        """
        with contextlib.ExitStack() as stack:
            log = _EntryLog(self._path)
            stack.callback(log.close)
            offsets = array('q', [-1]) * len(items)
            if known := log.read_offsets(self._resume):
                for index, item in enumerate(items):
                    key = self._compute_key(get_source(item))
                    key = compute_fingerprint(key, list_outputs(item))
                    offsets[index] = known.get(key.encode(), -1)
            del known
            source_keys: deque[str] = deque()

            def select_unfinished() -> Iterator[Item]:
                for item, offset in zip(items, offsets, strict=True):
                    if offset < 0:
                        # Before reading it, in case it changes meanwhile.
                        source_keys.append(self._compute_key(get_source(item)))
                        yield item

            results = process(select_unfinished())
            stack.callback(results.close)  # type: ignore[attr-defined]
            for index, offset in enumerate(offsets):
                if offset >= 0:
                    lines = log.read_entry(offset)
                    yield FinishedFile(json.loads(next(lines)), lines, True)
                    continue
                summary, outputs, records = next(results)
                key = compute_fingerprint(source_keys.popleft(), outputs)
                with _open_records(records) as file:
                    if self._path and 'error' not in summary:
                        offsets[index] = log.append_entry(key, summary, file)
                        file.seek(0)
                    yield FinishedFile(summary, file, False, outputs)
            log.remove_other_entries(offsets)

    def _compute_key(self, source: Path) -> str:
        return compute_fingerprint(self._settings, [source])


@contextlib.contextmanager
def _open_records(records: bytes | Path) -> Iterator[BinaryIO]:
    if isinstance(records, bytes):
        yield io.BytesIO(records)
        return
    try:
        with records.open('rb') as file:
            yield file
    finally:
        records.unlink(missing_ok=True)


class _EntryLog:
    """The journal's file, which is created with its first entry."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._entry_count = 0

    def close(self) -> None:
        if self._file:
            self._file.close()

    def read_offsets(self, with_index: bool) -> dict[bytes, int]:
        """Drop a damaged tail; return each key's offset if ``with_index``."""
        if not (self._path and self._path.is_file()):
            return {}
        file, offsets, offset = self._open_file(), {}, 0
        file.seek(0)
        while header := _HEADER.fullmatch(file.readline(_MAX_HEADER_SIZE)):
            size = int(header[2])
            lines = _read_lines(file, size)
            if _compute_checksum(lines) != (size, int(header[3])):
                break
            if with_index:
                offsets[header[1]] = offset
            offset = file.tell()
            self._entry_count += 1
        file.truncate(offset)
        return offsets

    def read_entry(self, offset: int) -> Iterator[bytes]:
        """Return the lines that follow the header at ``offset``."""
        return self._read_with_header(offset)[1]

    def append_entry(self, key: str, summary: dict, records: BinaryIO) -> int:
        """Return the new entry's offset."""
        first_line = json.dumps(summary).encode() + b'\n'
        size, checksum = _compute_checksum(chain([first_line], records))
        records.seek(0)
        file = self._open_file()
        offset = file.seek(0, os.SEEK_END)
        file.write(f'{key} {size} {checksum}\n'.encode() + first_line)
        file.writelines(records)
        file.flush()
        self._entry_count += 1
        return offset

    def remove_other_entries(self, offsets: Sequence[int]) -> None:
        """Keep the entries at the non-negative ``offsets`` only."""
        if not self._path or sum(x >= 0 for x in offsets) == self._entry_count:
            return
        with atomic_write(self._path) as path, path.open('wb') as copy:
            for offset in offsets:
                if offset >= 0:
                    header, lines = self._read_with_header(offset)
                    copy.writelines(chain([header], lines))
            # Windows cannot replace an open file.
            self.close()

    def _read_with_header(self, offset: int) -> tuple[bytes, Iterator[bytes]]:
        file = self._open_file()
        file.seek(offset)
        # Another run in the same directory may have appended at this offset.
        header = _HEADER.fullmatch(file.readline(_MAX_HEADER_SIZE))
        if not header:
            return b'', iter(())
        return header[0], _read_lines(file, int(header[2]))

    def _open_file(self) -> BinaryIO:
        if not self._file:
            assert self._path
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open('a+b')
        return self._file


def _read_lines(file: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield the lines in the next ``size`` bytes."""
    while line := file.readline(size):
        size -= len(line)
        yield line


def _compute_checksum(lines: Iterable[bytes]) -> tuple[int, int]:
    """Return the total size and the CRC-32."""
    size = checksum = 0
    for line in lines:
        size, checksum = size + len(line), zlib.crc32(line, checksum)
    return size, checksum
