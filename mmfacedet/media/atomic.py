"""Writes a file under a temporary name, so that it appears complete or not."""

import contextlib
import os
import platform
import re
import secrets
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

# `atomic_write`, or a function that wraps it.
FileWriter = Callable[[Path], contextlib.AbstractContextManager[Path]]

_HOST_ID = f'{zlib.crc32(platform.node().encode()):08x}'
# A random token, then the writer's host and process. Version 0.1 wrote only
# the token.
_TEMPORARY_NAME = re.compile(
    r'\.[0-9a-f]{12}(?:-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9}))?'
    r'\.partial(?:\.[^.]*)?'
)
_REMOTE_TIMEOUT_SECONDS = 24 * 3600


@contextlib.contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a hidden temporary path, which is renamed to ``path`` on success.

    It has the same suffix, and is removed on any exception. Missing parent
    directories are created.
    """
    path = Path(path)
    temporary_path = make_temporary_path(path.parent, path.suffix)
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def make_temporary_path(directory: Path, suffix: str = '') -> Path:
    """Create ``directory``, and return an unused hidden path in it.

    :func:`remove_stale_files` deletes such a file once this process has ended.
    """
    directory.mkdir(parents=True, exist_ok=True)
    token = f'{secrets.token_hex(6)}-{_HOST_ID}-{os.getpid()}'
    return directory / f'.{token}.partial{suffix}'


def replace_named_file(path: Path) -> contextlib.AbstractContextManager[Path]:
    """Like ``atomic_write``, for the one output file that a user named."""
    remove_stale_files(path.parent)
    return atomic_write(path)


def remove_stale_files(directory: Path) -> None:
    """Delete the temporary files that killed processes left in a directory."""
    for path in directory.glob('.*.partial*'):
        match = _TEMPORARY_NAME.fullmatch(path.name)
        # Another process may remove it first, or another user may own it.
        with contextlib.suppress(OSError):
            if match and not _is_in_use(path, match['host'], match['pid']):
                path.unlink()


def _is_in_use(path: Path, host_id: str | None, pid: str) -> bool:
    import psutil

    if host_id == _HOST_ID:
        return psutil.pid_exists(int(pid))
    age = time.time() - path.stat().st_mtime
    return host_id is not None and age < _REMOTE_TIMEOUT_SECONDS
