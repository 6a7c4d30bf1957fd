"""Which benchmark each given path belongs to, and what to call it."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from mmfacedet.errors import InputError
from mmfacedet.evaluation.fddb import DETECTION_FILE

#: More lines in one plot cannot be told apart.
MAX_SETS = 20
# What `detect` writes into its output directory.
_FACES_FILE = 'faces.json'
_ROOT_MESSAGES = {
    'widerface': "a WIDER FACE submission; name that set's root with --gt "
    'or, without eval_tools, with --data-root',
    'fddb': "FDDB detections; name that set's root with --root",
    'labelled': 'JSON detections; name their data set with --data-root',
}


class Source(NamedTuple):
    """A submission directory, an FDDB detection file or a JSON file."""

    name: str
    path: Path


def sort_sources(
    paths: Sequence[str | Path],
    names: Sequence[str] | None,
    benchmarks: Collection[str],
) -> dict[str, list[Source]]:
    """Group result sets by benchmark, in the order given.

    Args:
        paths: A directory that holds results for both benchmarks serves both.
        names: One for each path; by default the paths' distinct endings.
        benchmarks: Those of ``widerface``, ``fddb`` and ``labelled`` that
            can be scored.
    """
    if names is not None and len(names) != len(paths):
        raise InputError(
            f'--names has {len(names)} names for {len(paths)} result sets.'
        )
    paths_by_benchmark: dict[str, dict[int, Path]] = {}
    for index, path in enumerate(paths):
        contents = _find_results(Path(path).expanduser())
        is_submission = 'widerface' in contents
        if is_submission and 'widerface' not in benchmarks:
            contents.setdefault('labelled', contents['widerface'])
        if not any(key in benchmarks for key in contents):
            message = _ROOT_MESSAGES[next(iter(contents))]
            raise InputError(f'{path} is taken for {message}.')
        for key in contents:
            if key in benchmarks:
                paths_by_benchmark.setdefault(key, {})[index] = contents[key]

    sources = {}
    for key, members in paths_by_benchmark.items():
        if len(members) > MAX_SETS:
            raise InputError(
                f'A report takes up to {MAX_SETS} result sets a benchmark, '
                f'not {len(members)}.'
            )
        items = list(members.values())
        labels = (
            [names[i] for i in members]
            if names
            else get_unique_suffixes(items)
        )
        # A file name need not be valid text.
        labels = [text.encode(errors='replace').decode() for text in labels]
        sources[key] = list(map(Source, labels, items))
    return sources


def _find_results(path: Path) -> dict[str, Path]:
    """Map each benchmark that a path has results for to where they are."""
    if not path.exists():
        raise InputError(f'{path}: no such file or directory.')
    if not path.is_dir():
        if path.suffix.lower() in ('.zip', '.tar', '.gz', '.tgz', '.xz'):
            raise InputError(f'{path}: unpack it, and give the directory.')
        return {'labelled' if path.suffix.lower() == '.json' else 'fddb': path}
    files = {'fddb': path / DETECTION_FILE, 'labelled': path / _FACES_FILE}
    results = {key: file for key, file in files.items() if file.is_file()}
    if not results or any(path.glob('*--*/*.txt')):
        return {'widerface': path, **results}
    return results


def _strip_generated_name(path: Path) -> Path:
    """Return the part of a result's path that the user chose."""
    if path.name in (DETECTION_FILE, _FACES_FILE):
        return path.parent
    return path.parent / path.name.removesuffix('.bbox.json')


def get_unique_suffixes(paths: Sequence[Path]) -> list[str]:
    """Name each path by as few of its last parts as set it apart."""
    # Not resolve(): a link's own name is the one that the user chose.
    total = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    parts = [_strip_generated_name(path).parts for path in total]
    names = []
    for items in parts:
        depth = 1
        while any(p != items and p[-depth:] == items[-depth:] for p in parts):
            depth += 1
        names.append(Path(*items[-depth:]).as_posix())
    return names
