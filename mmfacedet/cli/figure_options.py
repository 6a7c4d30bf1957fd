"""The arguments of the commands that draw one figure."""

import argparse
from pathlib import Path

from mmfacedet.errors import InputError


def add_output_argument(
    parser: argparse.ArgumentParser, required: bool = False
) -> None:
    parser.add_argument(
        '-o',
        '--output',
        required=required,
        metavar='FILE',
        help='the figure to write: .png, .pdf or .svg',
    )


def find_photo_paths(paths: list[str]) -> list[Path]:
    """Expand files and directories; a video named as a file is an error."""
    from mmfacedet.inference.sources import find_sources

    sources, _ = find_sources(paths)
    named_paths = {Path(path).expanduser() for path in paths}
    for source in sources:
        if source.is_video and source.path in named_paths:
            raise InputError(f'{source.path}: a figure takes no videos.')
    photo_paths = [source.path for source in sources if not source.is_video]
    if not photo_paths:
        raise InputError(f'{", ".join(paths)}: holds no photos.')
    return photo_paths
