"""Finds a data set's files. Paths are absolute text with forward slashes."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mmfacedet.formats.annotations.labels import (
    Labels,
    LabelSet,
    ValidationIssue,
)
from mmfacedet.formats.blocks import IMAGE_SUFFIXES
from mmfacedet.media.traversal import walk_files

_SPLIT_WORDS = {
    'train': 'train',
    'training': 'train',
    'trainval': 'train',
    'val': 'val',
    'valid': 'val',
    'validation': 'val',
    'test': 'test',
    'testing': 'test',
}
_IMAGE_DIRECTORY_NAMES = ('images', 'jpegimages', 'imgs', 'img', 'data')
_SPLIT_DIRECTORY_PATTERN = re.compile(
    r'(?:images_)?([a-z]+?)(?:_?(?:images|set|\d+))?'
)
# What unpacking and training leave beside the data.
_EXCLUDED_NAMES = ('__MACOSX', 'runs', 'work_dirs')


def to_absolute_path(path: str | Path) -> str:
    return posixpath.normpath(Path(path).expanduser().absolute().as_posix())


def join_path(directory: str, name: str) -> str:
    """Join a path as a file spells it, which may be absolute or Windows'."""
    return posixpath.normpath(
        posixpath.join(directory, name.replace('\\', '/'))
    )


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def get_stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def walk_dataset_files(root: str) -> Iterator[str]:
    """Yield files in a fixed order, except hidden ones and training runs."""
    for path in walk_files(root, _is_excluded_directory):
        yield path.replace(os.sep, '/')


def _is_excluded_directory(path: str) -> bool:
    directory = Path(path)
    return directory.name in _EXCLUDED_NAMES or os.path.lexists(
        directory / 'last_checkpoint'
    )


def infer_split(path: str, root: str) -> str | None:
    """Return the split that a path's part below ``root`` names last."""
    words = re.findall('[a-z]+', f'{path}/'.removeprefix(f'{root}/').lower())
    named = [_SPLIT_WORDS.get(word.removesuffix('set')) for word in words]
    return next(filter(None, reversed(named)), None)


def group_by_split(
    files: Sequence[str], root: str, label_set: LabelSet
) -> Iterator[tuple[str, str]]:
    """Pair listing files with their splits.

    Beside a training file, one of no split is most often the whole set.
    """
    splits = [infer_split(file, root) for file in files]
    for file, split in zip(files, splits, strict=True):
        if split is None and 'train' in splits:
            message = 'not read: it names no split, and another file is train.'
            label_set.issues.append(
                ValidationIssue('unused', file, 0, message)
            )
        else:
            yield file, split or 'train'


class DirectoryIndex:
    """Looks names up in any letter case, listing each directory once."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, str]] = {}

    def list_directory(self, directory: str) -> dict[str, str]:
        """Map a directory's names, as they are and in lower case, to paths."""
        if directory not in self._listings:
            try:
                names = sorted(os.listdir(directory or '/'))  # noqa: PTH208
            except (OSError, ValueError):
                names = []
            paths = {n: f'{directory}/{n}' for n in names if n[0] != '.'}
            lowered = {name.lower(): path for name, path in paths.items()}
            self._listings[directory] = lowered | paths
        return self._listings[directory]

    def find_path(self, path: str) -> str | None:
        """Return an existing path, whose last part may differ in case."""
        directory, _, name = path.rpartition('/')
        listing = self.list_directory(directory)
        return listing.get(name) or listing.get(name.lower())

    def find_moved(
        self, path: str, base_directories: Iterable[str]
    ) -> str | None:
        """Find the longest end of a path that one of the directories holds.

        Files often name images as they lay on another machine.
        """
        parts = path.replace('\\', '/').rstrip('/').split('/')
        suffixes = ['/'.join(parts[start:]) for start in range(len(parts))]
        candidate_paths = (
            join_path(directory, suffix)
            for suffix in suffixes
            for directory in base_directories
        )
        return next(filter(None, map(self.find_path, candidate_paths)), None)


def add_listed(
    label_set: LabelSet,
    split: str,
    listed: Sequence[Labels],
    candidates: Sequence[str],
) -> None:
    """Add one file's images, from the candidate directory with most hits."""
    directories = DirectoryIndex()
    names = [labels.record.name for labels in listed]
    sample = names[:: max(len(names) // 200, 1)]
    directory = max(
        candidates,
        key=lambda f: sum(
            bool(directories.find_path(join_path(f, n))) for n in sample
        ),
    )
    moved = not any(
        directories.find_path(join_path(directory, name)) for name in sample
    )
    if moved:
        hits = (
            directories.find_moved(name, candidates) for name in sample[:5]
        )
        moved = any(hits)
    for labels, name in zip(listed, names, strict=True):
        path = join_path(directory, name)
        existing_path = (
            directories.find_moved(name, candidates)
            if moved
            else directories.find_path(path)
        )
        label_set.add(split, labels.from_image(existing_path or path))


def list_image_directories(file: str, root: str) -> list[str]:
    """List where a listing file's images may lie, likeliest first."""
    directories, file_directory = DirectoryIndex(), posixpath.dirname(file)
    parent_directory = posixpath.dirname(file_directory)
    split = (
        infer_split(file, root)
        or infer_split(file, parent_directory)
        or 'train'
    )
    candidates: list[str] = []
    for base in file_directory, parent_directory, root:
        inner = [
            directories.find_path(f'{base}/{name}')
            for name in _IMAGE_DIRECTORY_NAMES
        ]
        parents = [*filter(None, inner), base]
        for parent in parents:
            for name, child in directories.list_directory(parent).items():
                match = _SPLIT_DIRECTORY_PATTERN.fullmatch(name)
                if match and _SPLIT_WORDS.get(match[1]) == split:
                    candidates += f'{child}/images', child
        candidates += parents
    candidates += [
        f'{parent.as_posix()}/WIDER_{split}/images'
        for parent in list(Path(file).parents)[:3]
    ]
    return list(dict.fromkeys(candidates))
