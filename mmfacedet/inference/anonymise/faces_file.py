"""Reads, validates and saves a ``faces.json`` that a user may have edited."""

import contextlib
import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import FileError, read_text
from mmfacedet.inference.anonymise.frame_record import NO_TRACK, FrameRecord
from mmfacedet.inference.batch.records import FORMAT_VERSION
from mmfacedet.inference.sources import escape_path
from mmfacedet.media.atomic import replace_named_file
from mmfacedet.structures.detections import Detections

# Parsing takes about ten times the file's size in memory.
MAX_FILE_BYTES = 500_000_000
_MAX_NUMBER = 10**9
_FINGERPRINT_BYTES = 2**16
_FLAGS = 'keep', 'suggested', 'added', 'checked'


class FacesFile:
    """A ``faces.json`` in memory. Keys that it does not know are preserved.

    Attributes:
        entries: By ``file``, the JSON text of each frame's entry, in order.
            Text takes a tenth of the memory of objects, and saving it needs
            no serialisation.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.entries: dict[str, list[str]] = {}
        self._header: dict[str, Any] = dict(format=FORMAT_VERSION)

    @classmethod
    def read(cls, path: str | Path) -> 'FacesFile':
        """Read a file, or raise ``FileError`` with the invalid entry."""
        file = cls(path)
        if not file.path.is_file():
            raise FileError(path, 0, 'no such file.')
        if file.path.stat().st_size > MAX_FILE_BYTES:
            raise FileError(path, 0, f'more than {MAX_FILE_BYTES:,} bytes.')
        text = read_text(file.path)
        try:
            content = json.loads(text, object_pairs_hook=_build_object)
            file.entries = _group_entries(content)
        except json.JSONDecodeError as error:
            reason = f'not valid JSON: {error.msg}.'
            raise FileError(path, error.lineno, reason) from None
        except (ValueError, RecursionError) as error:
            raise FileError(path, 0, f'{error}.') from None
        file._header = {k: v for k, v in content.items() if k != 'images'}
        return file

    def save(self) -> None:
        """Replace the file atomically."""
        lines = (line for lines in self.entries.values() for line in lines)
        with (
            replace_named_file(Path(os.path.realpath(self.path))) as path,
            path.open('w', encoding='utf-8', newline='') as file,
        ):
            file.write(f'{json.dumps(self._header)[:-1]}, "images": [\n')
            file.write(',\n'.join(lines))
            file.write('\n]}\n')
            file.flush()
            os.fsync(file.fileno())

    def match_sources(self, sources: Iterable[Path]) -> dict[Path, str]:
        """Return the key of ``entries`` for each source that is listed.

        A name is resolved from the working directory. If no file is there, it
        may instead be the end of exactly one source's absolute path.

        Raises:
            InputError: If a source's fingerprint differs from its entry's, or
                two names lead to one source.
        """
        names_by_path, orphans = defaultdict(list), {}
        for name in self.entries:
            # No file has a name that the file system cannot encode.
            with contextlib.suppress(UnicodeError):
                names_by_path[escape_path(os.path.realpath(name))].append(name)
            if not os.path.lexists(name):
                parts = Path(name.replace('\\', '/')).parts
                orphans[tuple(p for p in parts if p != '..')] = name
        matches, claims = {}, defaultdict(list)
        for source in sources:
            names = names_by_path.get(escape_path(os.path.realpath(source)))
            if names and len(names) > 1:
                # Each link to one file may have an entry of its own.
                if escape_path(source) not in names:
                    raise InputError(
                        f'{self.path}: lists {source} as both {names[0]} and '
                        f'{names[1]}'
                    )
                names = [escape_path(source)]
            if names:
                matches[source] = names[0]
                continue
            parts = Path(escape_path(os.path.abspath(source))).parts  # noqa: PTH100
            suffixes = (parts[index:] for index in range(len(parts)))
            if orphan := next(filter(None, map(orphans.get, suffixes)), None):
                claims[orphan].append(source)
        matches |= {s[0]: name for name, s in claims.items() if len(s) == 1}
        for source, name in matches.items():
            expected = json.loads(self.entries[name][0]).get('fingerprint')
            if expected is not None and expected != compute_fingerprint(
                source
            ):
                raise InputError(
                    f'{source}: is not the file that {self.path} was made '
                    'for, or has changed since'
                )
        return matches


def compute_fingerprint(path: Path) -> str:
    """Hash a file's size, its first 64 KiB and its last 64 KiB."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open('rb') as file:
        for offset in 0, max(size - _FINGERPRINT_BYTES, 0):
            file.seek(offset)
            digest.update(file.read(_FINGERPRINT_BYTES))
    return digest.hexdigest()[:16]


def parse_entry(text: str) -> FrameRecord:
    """Convert one of ``FacesFile.entries``' texts."""
    entry = json.loads(text)
    faces = entry['faces']
    track_ids = [get_track_id(face) for face in faces]
    detections = Detections(
        np.array([face['box'] for face in faces], float).reshape(-1, 4),
        np.array([face.get('score', 1) for face in faces], float),
        track_ids=np.array(track_ids, int),
    )
    is_kept = np.array([face.get('keep', False) for face in faces], bool)
    shape = int(entry['height']), int(entry['width'])
    return FrameRecord(
        shape, entry.get('time', 0), detections, is_kept, len(faces)
    )


def get_track_id(face: dict[str, Any]) -> int:
    return NO_TRACK if face.get('id') is None else int(face['id'])


def check_box(box: Any, width: int, height: int) -> None:
    """Raise ``ValueError`` unless ``box`` is corners that touch the image."""
    if not (
        isinstance(box, list) and len(box) == 4 and all(map(_is_number, box))
    ):
        raise ValueError(f'"box" must be [x1, y1, x2, y2], not {_quote(box)}')
    x1, y1, x2, y2 = box
    if x2 < x1 or y2 < y1 or (x1, y1) == (x2, y2):
        problem = 'must be the top left and then the bottom right corner'
    elif x1 > width or y1 > height or min(x2, y2) < 0:
        problem = f'is outside the image of {width} x {height} pixels'
    elif min(box) >= 0 and max(box) <= 1 < min(width, height):
        problem = 'must be in pixels, not fractions'
    else:
        return
    raise ValueError(f'"box" {box} {problem}')


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        # JSON parsers keep the last value, which could drop a face.
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'the key {_quote(key)} occurs twice in one object')
    return content


def _group_entries(content: Any) -> dict[str, list[str]]:
    if not isinstance(content, dict) or not isinstance(
        content.get('images'), list
    ):
        raise ValueError(
            'expected an object with "format" and "images", as '
            '`mmfacedet detect` writes in faces.json'
        )
    if content.get('format') != FORMAT_VERSION:
        raise ValueError(
            f'"format" is {_quote(content.get("format"))}, but this version '
            f'reads {FORMAT_VERSION}'
        )
    frames_by_name: dict[str, dict[int, str]] = defaultdict(dict)
    for index, entry in enumerate(content['images']):
        try:
            _check_entry(entry)
            frames = frames_by_name[entry['file']]
            if entry.get('frame', 0) in frames:
                raise ValueError('this image or frame is listed twice')
        except ValueError as error:
            name = entry.get('file') if isinstance(entry, dict) else None
            label = f' ({_quote(name)})' if name else ''
            raise ValueError(f'images[{index}]{label}: {error}') from None
        frames[entry.get('frame', 0)] = json.dumps(entry)
    try:
        entries = {}
        for name, frames in frames_by_name.items():
            entries[name] = [frames[index] for index in range(len(frames))]
    except KeyError as error:
        raise ValueError(
            f'frame {error} of {name} is missing. List a frame without faces '
            'with "faces": [], and run `detect` without --every'
        ) from None
    return entries


def _check_entry(entry: Any) -> None:
    _check_keys(entry, required=('file', 'width', 'height', 'faces'))
    if not isinstance(entry['file'], str) or '\0' in entry['file']:
        raise ValueError(f'"file" must be a path, not {_quote(entry["file"])}')
    if not isinstance(entry['faces'], list):
        raise ValueError('"faces" must be a list')
    _check_numbers(entry, ('width', 'height', 'frame'), ('time',))
    for index, face in enumerate(entry['faces']):
        try:
            _check_keys(face, required=('box',))
            check_box(face['box'], entry['width'], entry['height'])
            is_tracked = face.get('id') is not None
            _check_numbers(face, ('id',) * is_tracked, ('score',))
            for key in _FLAGS:
                if not isinstance(face.get(key, False), bool):
                    raise ValueError(
                        f'"{key}" must be true or false, not '
                        f'{_quote(face[key])}'
                    )
        except ValueError as error:
            raise ValueError(f'faces[{index}]: {error}') from None


def _check_keys(content: Any, required: tuple[str, ...]) -> None:
    if not isinstance(content, dict):
        raise ValueError(f'expected an object, not {_quote(content)}')
    for key in required:
        if key not in content:
            raise ValueError(f'the key "{key}" is missing')


def _check_numbers(
    content: dict[str, Any],
    integer_keys: tuple[str, ...],
    float_keys: tuple[str, ...],
) -> None:
    for key in integer_keys + float_keys:
        value, is_integer = content.get(key, 0), key in integer_keys
        if not _is_number(value) or value < 0 or (is_integer and value % 1):
            expected = 'an integer' if is_integer else 'a number'
            raise ValueError(
                f'"{key}" must be {expected} from 0, not {_quote(value)}'
            )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _MAX_NUMBER


def _quote(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 80 else f'{text[:77]}...'
