"""Finds the files that a command reads, and names their outputs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import IMAGE_SUFFIXES
from mmfacedet.media.live_source import LiveSource, is_live_address
from mmfacedet.media.traversal import walk_files

PHOTO_SUFFIXES = frozenset(
    (
        *IMAGE_SUFFIXES,
        *('.avif', '.gif', '.heic', '.heif', '.hif', '.jfif', '.jp2'),
        *('.jpe', '.mpo', '.pgm', '.ppm'),
    )
)
VIDEO_SUFFIXES = frozenset(
    (
        *('.3g2', '.3gp', '.f4v', '.m4v', '.mov', '.mp4', '.qt'),
        *('.m2t', '.m2ts', '.mts', '.tod', '.trp', '.ts'),
        *('.m1v', '.m2v', '.mod', '.mpe', '.mpeg', '.mpg', '.vob', '.vro'),
        *('.264', '.265', '.h264', '.h265', '.hevc', '.dv', '.ivf', '.y4m'),
        *('.asf', '.avi', '.divx', '.flv', '.mkv', '.mxf', '.ogm', '.ogv'),
        *('.webm', '.wmv'),
    )
)
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES


@dataclass(frozen=True, slots=True)
class Source:
    """One image or video.

    It can store strings, which take a fraction of the memory of a ``Path``.
    The ``path`` of a ``live`` source is only a name for it.
    """

    _path: str | Path
    _name: str | Path
    live: LiveSource | None = None

    @property
    def path(self) -> Path:
        """The file, as the user would write it."""
        return Path(self._path)

    @property
    def name(self) -> Path:
        """A relative path for its outputs, with the file's own suffix.

        No two names are equal, even without suffix and letter case.
        """
        return Path(self._name)

    @property
    def is_video(self) -> bool:
        return bool(self.live) or self.path.suffix.lower() in VIDEO_SUFFIXES


def find_sources(
    paths: Iterable[str | Path], exclude: Iterable[Path] = ()
) -> tuple[list[Source], list[Path]]:
    """Expand files and directories, in order and each file once.

    A directory gives the non-hidden images and videos at any depth, by their
    suffix. Names are relative to the common parent of all ``paths``.

    Args:
        exclude: Directories not to descend into, such as those of the outputs.

    Returns:
        The sources, and the files that were ignored for their suffix. A
        directory that cannot be listed is a source, so that it is reported.

    Raises:
        InputError: If a path is missing, or nothing is found.
    """
    paths = list(paths)
    # The message omits the address, which may hold a password.
    if any(map(is_live_address, paths)):
        raise InputError(
            'a camera or stream must be the only source of `detect` or `blur`'
        )
    input_paths = [Path(path).expanduser() for path in paths]
    excluded = set(map(os.path.realpath, exclude))
    files: dict[str, str] = {}
    ignored: dict[str, str] = {}
    roots = []

    def add_source(path: Path) -> None:
        files.setdefault(_make_absolute(path), str(path))

    for path in input_paths:
        if not os.path.lexists(path):
            raise InputError(f'{path}: no such file or directory')
        if not path.is_dir():
            roots.append(_make_absolute(path.parent))
            add_source(path)
            continue
        roots.append(_make_absolute(path))
        for name in walk_files(
            path,
            lambda directory: os.path.realpath(directory) in excluded,
            lambda error: add_source(Path(error.filename)),
        ):
            file = Path(name)
            if file.suffix.lower() in MEDIA_SUFFIXES:
                add_source(file)
            else:
                ignored.setdefault(_make_absolute(file), name)
    if not files:
        locations = ', '.join(map(str, input_paths))
        raise InputError(f'{locations}: holds no images or videos')
    # Without their anchors, so that Windows' drives have a common root.
    root = os.path.commonpath([Path(*Path(root).parts[1:]) for root in roots])
    depth = len(Path(root).parts) + 1
    names = _deduplicate_names(
        ['/'.join(p.parts[depth:] or [p.name]) for p in map(Path, files)]
    )
    return (
        list(map(Source, files.values(), names)),
        [Path(file) for key, file in ignored.items() if key not in files],
    )


def find_photos(directory: str | Path) -> list[Path]:
    """Return the images below a directory, of which there must be one."""
    sources, _ = find_sources([directory])
    photos = [source.path for source in sources if not source.is_video]
    if not photos:
        raise InputError(f'{directory}: holds no photos')
    return photos


def escape_path(path: str | Path) -> str:
    """Escape the bytes of a file name that are not UTF-8."""
    return str(path).encode(errors='backslashreplace').decode()


def format_error(path: Path, error: Exception) -> str:
    """Return one line that names the source and why it is skipped."""
    if isinstance(error, InputError):
        message = str(error)
    elif isinstance(error, OSError) and error.strerror:
        message = error.strerror
    else:
        message = f'{type(error).__name__}: {error}'
    if not message.startswith(f'{path}: '):
        message = f'{path}: {message}'
    return escape_path(' '.join(message.splitlines()))


def _make_absolute(path: Path) -> str:
    """Remove ``..`` but keep links, whose names are the ones users know."""
    return os.path.normpath(path.absolute())


def _deduplicate_names(names: Sequence[str]) -> Iterator[str]:
    """Number the later ones of names such as ``a.jpg`` and ``A.png``."""

    def get_key(name: str) -> str:
        return str(Path(name).with_suffix('')).casefold()

    # Every key is reserved for the first name that has it.
    is_used = dict.fromkeys(map(get_key, names), False)
    for name in names:
        new, key, number = name, get_key(name), 1
        while is_used.get(key) or (number > 1 and key in is_used):
            number += 1
            new = str(Path(name).with_stem(f'{Path(name).stem}-{number}'))
            key = get_key(new)
        is_used[key] = True
        yield new
