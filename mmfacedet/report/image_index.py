"""Matches the image paths of a result file with a data set's images."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from mmfacedet.errors import InputError


class ImageIndex:
    """Finds images even if the data set or the working directory has moved.

    Args:
        root: The directory that ``names`` are relative to.
    """

    def __init__(self, root: str, names: Iterable[str]) -> None:
        self._names = set(names)
        self._names_by_suffix = defaultdict(list)
        self._names_by_real_path = {}
        for name in self._names:
            path = Path(root, name)
            self._names_by_real_path[os.path.realpath(path)] = name
            for start in range(len(path.parts)):
                self._names_by_suffix[path.parts[start:]].append(name)

    def find_name(self, path: str) -> str | None:
        """Return the name of the image that ``path`` refers to, if any.

        Raises:
            InputError: If ``path`` is the ending of several images' paths.
        """
        parts = PurePosixPath(path.replace('\\', '/')).parts
        candidates = self._names_by_suffix.get(parts, [])
        if len(candidates) == 1:
            return candidates[0]
        if name := self._names_by_real_path.get(os.path.realpath(path)):
            return name
        endings = ('/'.join(parts[start:]) for start in range(len(parts)))
        name = next((x for x in endings if x in self._names), None)
        if name is None and candidates:
            first, second, *_ = sorted(candidates)
            raise InputError(
                f'The image {path} may be {first} or {second}. Write paths '
                'with their directories into the result file.'
            )
        return name
