"""WIDER FACE's submission directories: ``<event>/<image stem>.txt``."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import (
    BlockFile,
    format_block,
    get_image_key,
    xywh_to_xyxy,
)
from mmfacedet.media.traversal import walk_files
from mmfacedet.structures.detections import Detections

_LAYOUTS = {5: 'x y w h score'}
# One line for each file that the last write made.
_MANIFEST = '.mmfacedet-submission'


def read_submission(
    directory: str | Path, names: Collection[str]
) -> dict[str, Detections]:
    """Read the detections that a directory holds for the given images.

    A file's name says which image it is for, as in the official evaluator;
    its first line is free. Files may lie at any depth, and outside their
    event's directory if the stem is unique. Other text files are skipped,
    unless they lie in an event's directory.

    Args:
        directory: The submission.
        names: Every image of the split, as ``event/stem``.
    """
    directory = Path(directory).expanduser()
    if not directory.is_dir():
        raise InputError(
            f'{directory}: not a directory. Give the unpacked submission, '
            'which holds <event>/<image>.txt.'
        )
    files = _match_files(directory, names)
    return {name: _read_file(path) for name, path in files.items()}


def locate_detection(
    directory: str | Path, names: Collection[str], name: str, row_index: int
) -> tuple[str, int]:
    """Return the file and line of a row that :func:`read_submission` read."""
    path = _match_files(Path(directory).expanduser(), names)[name]
    # The rows follow the image's name and the count.
    return path, BlockFile(path).numbers[2 + row_index]


def write_submission(
    directory: str | Path, detections: Mapping[str, Detections]
) -> None:
    """Write one file for each ``event/stem``, replacing our earlier run."""
    directory = Path(directory).expanduser()
    for path in list_replaceable_files(directory):
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    directory.mkdir(parents=True, exist_ok=True)
    # Unbuffered and ahead of each file, so that a killed run can be replaced.
    with (directory / _MANIFEST).open('wb', buffering=0) as manifest:
        for name, image_detections in detections.items():
            content = format_block(
                get_image_key(name, 1), image_detections
            ).encode()
            path = directory / f'{name}.txt'
            manifest.write(
                _format_manifest_entry(path, directory, content) + b'\n'
            )
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)


def list_replaceable_files(directory: str | Path) -> list[Path]:
    """List the files that ``write_submission`` left in a directory.

    Raises:
        InputError: A subdirectory holds another text file, which a new
            submission would overwrite or be mixed with.
    """
    directory = Path(directory).expanduser()
    if directory.is_file():
        raise InputError(
            f'{directory}: a file, not a directory for a submission.'
        )
    manifest = directory / _MANIFEST
    entries = manifest.read_bytes() if manifest.is_file() else b''
    manifest_entries = set(entries.splitlines())
    paths = [Path(path) for path in _list_text_files(directory)]
    paths = [path for path in paths if path.parent != directory]
    for path in paths:
        if (
            _format_manifest_entry(path, directory, path.read_bytes())
            not in manifest_entries
        ):
            raise InputError(
                f'{path} was not written by mmfacedet, or has changed since. '
                'Move it away, or write the submission to a new directory.'
            )
    return paths


def _format_manifest_entry(
    path: Path, directory: Path, content: bytes
) -> bytes:
    return b'%08x %b' % (
        zlib.crc32(content),
        bytes(path.relative_to(directory)),
    )


def _list_text_files(directory: Path) -> Iterator[str]:
    return (x for x in walk_files(directory) if x.lower().endswith('.txt'))


def _match_files(directory: Path, names: Collection[str]) -> dict[str, str]:
    events = {name.partition('/')[0] for name in names}
    stems = [name.partition('/')[2] for name in names]
    stem_counts = Counter(stems)
    by_stem = dict(zip(stems, names, strict=True))
    files: dict[str, str] = {}
    for path in _list_text_files(directory):
        name = get_image_key(path[: -len('.txt')], 2)
        event, _, stem = name.rpartition('/')
        if event not in events:
            if stem_counts[stem] != 1:
                continue
            name = by_stem[stem]
        elif name not in names:
            raise InputError(
                f'{path}: the ground truth has no image {name}. Is this a '
                'submission for another split?'
            )
        if files.setdefault(name, path) != path:
            raise InputError(
                f'{files[name]} and {path} are for the same image. Give a '
                'directory that holds one submission.'
            )
    if not files:
        raise InputError(
            f'{directory}: no file is named after an image of the ground '
            f'truth. Expected files such as {next(iter(names))}.txt.'
        )
    return files


def _read_file(path: str) -> Detections:
    file = BlockFile(path)
    blocks = list(file.read_blocks(_LAYOUTS))
    if not blocks:
        raise InputError(
            f'{path}: the file is empty. Without detections it still needs '
            "the image's name and a count of 0."
        )
    if len(blocks) > 1:
        raise file.make_error(blocks[1].start, 'a file takes only one image.')
    rows = blocks[0].rows
    return Detections(xywh_to_xyxy(rows), rows[:, 4])
