"""Keeps commands from replacing or deleting files that they did not write."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from mmfacedet.errors import InputError
from mmfacedet.media.atomic import atomic_write, remove_stale_files

MANIFEST_NAME = '.mmfacedet-outputs'
_CHUNK_SIZE = 2**20


class OutputDirectory:
    """A directory in which a command chooses the file names.

    A hidden manifest holds one digest of relative path and content for each
    file written. So a file that the user has edited counts as the user's, and
    the manifest discloses no file name.

    Args:
        root: Created on the first write.
        overwrite: Whether files that are not in the manifest may be replaced.
    """

    def __init__(self, root: str | Path, overwrite: bool = False) -> None:
        self.root, self.overwrite = Path(root).expanduser(), overwrite
        self._manifest = self.root / MANIFEST_NAME
        self._digests = set(
            self._manifest.read_bytes().split()
            if self._manifest.is_file()
            else ()
        )
        self._cleaned_directories: set[Path] = set()

    def is_generated(self, path: Path) -> bool:
        """Return whether ``path`` is an unmodified output of this package."""
        try:
            return (
                stat.S_ISREG(path.lstat().st_mode)
                and self._compute_digest(path, path) in self._digests
            )
        except OSError:
            return False

    def check_replaceable(
        self, paths: Iterable[Path], flag: str = '--overwrite'
    ) -> None:
        """Raise if one of ``paths`` exists and may not be replaced.

        Args:
            flag: The option that the error message suggests.
        """
        if self.overwrite:
            return
        conflicts = [
            path
            for path in paths
            if os.path.lexists(path) and not self.is_generated(path)
        ]
        if conflicts:
            others = len(conflicts) - 1
            count = f' (and {others:,} more)' if others else ''
            raise InputError(
                f'{conflicts[0]}{count} was not written by mmfacedet, or has '
                f'changed since. Choose another output directory, or give '
                f'{flag}.'
            )

    @contextlib.contextmanager
    def write(self, path: Path, overwrite: bool = False) -> Iterator[Path]:
        """Like ``atomic_write``, and record ``path`` in the manifest.

        Args:
            path: Below ``root``.
            overwrite: Whether any file at this path may be replaced.
        """
        if path.parent not in self._cleaned_directories:
            self._cleaned_directories.add(path.parent)
            remove_stale_files(path.parent)
        with atomic_write(path) as temporary_path:
            yield temporary_path
            # The file may have appeared since the caller's initial check.
            self.check_replaceable([] if overwrite else [path])
            digest = self._compute_digest(path, temporary_path)
            # Before the rename, so that a killed run can be repeated.
            if digest not in self._digests:
                with self._manifest.open('ab') as manifest:
                    manifest.write(digest + b'\n')
                self._digests.add(digest)

    def write_files(self, contents: dict[Path, bytes]) -> None:
        """Write all the files, or none if one of them may not be replaced."""
        self.check_replaceable(contents)
        for path, content in contents.items():
            with self.write(path) as temporary_path:
                temporary_path.write_bytes(content)

    def remove_generated(self, paths: Iterable[Path]) -> None:
        """Delete those of ``paths`` that are unmodified earlier outputs."""
        for path in filter(self.is_generated, paths):
            path.unlink()

    def _compute_digest(self, path: Path, content_path: Path) -> bytes:
        name = os.fsencode(path.relative_to(self.root).as_posix())
        digest = hashlib.sha256(name + b'\0')
        with content_path.open('rb') as file:
            while chunk := file.read(_CHUNK_SIZE):
                digest.update(chunk)
        return digest.hexdigest()[:32].encode()
