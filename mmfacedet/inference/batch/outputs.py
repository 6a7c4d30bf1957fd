"""Where the outputs of ``mmfacedet detect`` go, and which exist already."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from mmfacedet.errors import InputError
from mmfacedet.inference.sources import Source
from mmfacedet.media.output_directory import OutputDirectory
from mmfacedet.media.traversal import walk_files

# The file or directory of each output type, inside the output directory.
OUTPUT_NAMES = dict(
    drawn='drawn',
    crops='crops',
    aligned='aligned',
    best='best',
    json='faces.json',
    csv='faces.csv',
    coco='coco.json',
    counts='counts.csv',
    yolo='labels',
    plots='plots',
)
# Follows a video's name in the directory of its drawn samples.
SAMPLES_SUFFIX = '.frames'
# The output types with files for each source. An image's outputs start with
# its `stem`, and those of a video or a file with pages with its whole `name`.
_CROP_PATTERNS = (
    r'(?P<stem>.*)_\d+\.(?:jpg|png)',
    r'(?P<name>.*)/\d{6,}_\d+\.(?:jpg|png)',
)
_NAME_PATTERNS = dict(
    drawn=(rf'(?P<name>.*){re.escape(SAMPLES_SUFFIX)}/\d{{6,}}\.(?:jpg|png)',),
    crops=_CROP_PATTERNS,
    aligned=_CROP_PATTERNS,
    best=(r'(?P<name>.*)/\d+\.(?:jpg|png)',),
    yolo=(r'(?P<stem>.*)\.txt', r'(?P<name>.*)/\d{6,}\.txt'),
    plots=(r'(?P<name>.*)\.svg',),
)


def get_output_paths(
    root: Path, output_types: Collection[str]
) -> dict[str, Path]:
    """Return each type's file or directory. ``counts`` includes ``plots``."""
    plots = ['plots'] if 'counts' in output_types else []
    return {t: root / OUTPUT_NAMES[t] for t in [*output_types, *plots]}


def list_excluded_directories(directory: OutputDirectory) -> list[Path]:
    """Return the directories that are not searched for sources."""
    paths = {t: directory.root / name for t, name in OUTPUT_NAMES.items()}
    # A user's own photos may be under these names.
    for output_type in 'best', 'plots':
        first_file = next(walk_files(paths[output_type]), None)
        if not (first_file and directory.is_generated(Path(first_file))):
            del paths[output_type]
    return list(paths.values())


def get_drawn_video_path(drawn_directory: Path, source: Source) -> Path:
    # FFmpeg is slow to load, and images do not need it.
    from mmfacedet.media.video.writer import get_output_suffix

    suffix = get_output_suffix(source.name)
    return drawn_directory / source.name.with_suffix(suffix)


class ExistingOutputs:
    """The files that a run could replace.

    Args:
        paths: From :func:`get_output_paths`.
        sources: All inputs.
        replace_labels: Like ``directory.overwrite``, for YOLO labels only.

    Raises:
        InputError: If a source lies in an output's directory, or an output
            could replace a file that ``directory`` protects.
    """

    def __init__(
        self,
        directory: OutputDirectory,
        paths: dict[str, Path],
        sources: Sequence[Source],
        replace_labels: bool = False,
    ) -> None:
        self._directory, self._paths = directory, paths
        # Strings, since a `Path` takes several times the memory.
        self._matched_files: dict[Source, list[str]] = defaultdict(list)
        self._check_sources_outside(sources)
        for output_type in paths:
            files = self._find_existing(output_type, sources)
            if output_type != 'yolo':
                directory.check_replaceable(files)
            elif not replace_labels:
                directory.check_replaceable(files, '--replace-labels')
            # The search must run even if nothing is checked.
            deque(files, maxlen=0)

    def list_files(self, source: Source) -> list[Path]:
        """Return the outputs that one source has from earlier runs."""
        drawn = filter(Path.is_file, self._list_drawn_paths(source))
        return [*drawn, *map(Path, self._matched_files.get(source, ()))]

    def remove_obsolete(self, source: Source, written: Iterable[Path]) -> None:
        """Delete what an earlier run wrote for more faces or frames."""
        previous = set(map(Path, self._matched_files.pop(source, ())))
        self._directory.remove_generated(previous - set(written))

    def _check_sources_outside(self, sources: Sequence[Source]) -> None:
        reserved = list(map(os.path.realpath, self._paths.values()))
        prefixes = tuple(os.path.normcase(path + os.sep) for path in reserved)
        for source in sources if reserved else ():
            real_path = os.path.realpath(source.path) + os.sep
            if os.path.normcase(real_path).startswith(prefixes):
                raise InputError(
                    f'{source.path} lies where outputs go. Choose another '
                    f'output directory than {self._directory.root}.'
                )

    def _list_drawn_paths(self, source: Source) -> list[Path]:
        if not (root := self._paths.get('drawn')):
            return []
        if source.is_video:
            return [get_drawn_video_path(root, source)]
        # An animation keeps its suffix.
        names = source.name, source.name.with_suffix('.jpg')
        return [root / name for name in dict.fromkeys(names)]

    def _find_existing(
        self, output_type: str, sources: Sequence[Source]
    ) -> Iterator[Path]:
        """Yield at least the existing files that this run could replace."""
        root = self._paths[output_type]
        if output_type not in _NAME_PATTERNS:
            yield root
            return
        if not root.is_dir():
            return
        if output_type == 'drawn':
            for source in sources:
                yield from self._list_drawn_paths(source)
        by_stem = {s.name.with_suffix('').as_posix(): s for s in sources}
        for file in walk_files(root):
            name = Path(file).relative_to(root).as_posix()
            for pattern in _NAME_PATTERNS[output_type]:
                match = re.fullmatch(pattern, name, re.DOTALL)
                if match and (match_source := _find_source(match, by_stem)):
                    self._matched_files[match_source].append(file)
                    yield Path(file)
                    break


def _find_source(
    match: re.Match[str], by_stem: dict[str, Source]
) -> Source | None:
    if match.lastgroup == 'stem':
        return by_stem.get(match[1])
    name = Path(match[1])
    source = (
        by_stem.get(name.with_suffix('').as_posix()) if name.name else None
    )
    return source if source and source.name == name else None
