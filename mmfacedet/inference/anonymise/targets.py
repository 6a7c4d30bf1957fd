"""Pairs each source with the path of its anonymised copy."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mmfacedet.errors import InputError
from mmfacedet.inference.sources import (
    MEDIA_SUFFIXES,
    PHOTO_SUFFIXES,
    Source,
    find_sources,
)
from mmfacedet.media.atomic import FileWriter, replace_named_file
from mmfacedet.media.live_source import LiveSource, check_recordings_preserved
from mmfacedet.media.output_directory import OutputDirectory
from mmfacedet.media.video.writer import get_output_suffix


class Plan(NamedTuple):
    """What a batch reads and writes.

    Attributes:
        pairs: Each source with its target.
        ignored: The files that are neither image nor video.
        write_file: Writes a target.
        directory: The output directory; None if the user named a file.
        live: The camera or stream that the only pair stands for.
    """

    pairs: list[tuple[Path, Path]]
    ignored: list[Path]
    write_file: FileWriter
    directory: Path | None = None
    live: LiveSource | None = None


def plan_targets(
    sources: str | Path | Iterable[str | Path],
    output: str | Path,
    overwrite: bool = False,
) -> Plan:
    """Choose the targets for files and directories, and write nothing.

    ``output`` is the target if there is one source file and ``output`` has a
    suffix. Otherwise it is a directory, which gets the sources' own layout.

    Raises:
        InputError: If a target is a source. Without ``overwrite``, also if a
            target in the directory exists and is not an earlier output.
    """
    paths = [sources] if isinstance(sources, (str, Path)) else list(sources)
    output_path = Path(output).expanduser()
    files, ignored = find_sources(paths, exclude=[output_path])
    is_directory = _is_directory_name(output)
    is_single = len(paths) == 1 and not Path(paths[0]).expanduser().is_dir()
    if is_single and output_path.suffix and not is_directory:
        check_inputs_preserved([files[0].path], [output_path])
        return Plan([(files[0].path, output_path)], [], replace_named_file)
    if output_path.is_file() or (
        not is_directory and output_path.suffix.lower() in MEDIA_SUFFIXES
    ):
        raise InputError(
            f'{output}: these sources need a directory, not a file'
        )
    source_paths = [source.path for source in files]
    targets = [output_path / _get_target_name(source) for source in files]
    check_inputs_preserved(source_paths, targets)
    directory = OutputDirectory(output_path, overwrite)
    directory.check_replaceable(targets)
    pairs = list(zip(source_paths, targets, strict=True))
    return Plan(pairs, ignored, directory.write, output_path)


def plan_live_target(
    live: LiveSource, output: str | Path, overwrite: bool = False
) -> Plan:
    """Like :func:`plan_targets`, but replace no file without ``overwrite``."""
    target = Path(output).expanduser()
    if _is_directory_name(output) or not target.suffix:
        target /= live.file_name
    if not overwrite:
        check_recordings_preserved([target])
    return Plan([(Path(live.name), target)], [], replace_named_file, live=live)


def _is_directory_name(output: str | Path) -> bool:
    is_existing = Path(output).expanduser().is_dir()
    return is_existing or str(output).endswith(('/', os.sep))


def _get_target_name(source: Source) -> Path:
    if source.is_video:
        return source.name.with_suffix(get_output_suffix(source.path))
    if source.name.suffix.lower() in PHOTO_SUFFIXES:
        return source.name
    return source.name.with_suffix('.png')


def check_inputs_preserved(
    sources: Iterable[Path], targets: Iterable[Path]
) -> None:
    """Raise if a target is a source, under any name or through any link."""
    originals = set(map(_get_file_identity, sources)) - {None}
    for target in targets:
        if _get_file_identity(target) in originals:
            raise InputError(
                f'{target}: is an input, which is never overwritten. Choose '
                'another output.'
            )


def _get_file_identity(path: Path) -> tuple[int, int] | str | None:
    # A path may lead back through a missing directory: new/../photo.jpg.
    real_path = os.path.realpath(path)
    try:
        status = Path(real_path).stat()
    except OSError:
        return None
    # Some network drives have no inode numbers.
    return (status.st_dev, status.st_ino) if status.st_ino else real_path
