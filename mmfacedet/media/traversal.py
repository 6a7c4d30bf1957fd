"""Lists the files below a directory."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def walk_files(
    root: str | Path,
    is_excluded: Callable[[str], bool] = lambda _: False,
    on_error: Callable[[OSError], object] | None = None,
) -> Iterator[str]:
    """Yield the path of every non-hidden entry that is not a directory.

    The order is sorted, with a directory's files before its subdirectories.
    Symbolic links are followed. Each directory is visited once and the
    ancestors of ``root`` never, so a link cycle is harmless.

    Args:
        is_excluded: Takes a subdirectory's path; true prunes it.
        on_error: Called for a directory that cannot be listed.
    """
    visited = set(map(str, Path(os.path.realpath(root)).parents))
    for parent, subdirectories, files in os.walk(
        root, onerror=on_error, followlinks=True
    ):
        real_path = os.path.realpath(parent)
        if real_path in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = [
            name
            for name in _sort_visible(subdirectories)
            if not is_excluded(f'{parent}{os.sep}{name}')
        ]
        prefix = parent.rstrip(os.sep) + os.sep
        yield from (prefix + name for name in _sort_visible(files))


def _sort_visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith('.'))
