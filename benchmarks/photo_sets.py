"""Reads the labelled photos that the benchmarks run on."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from mmfacedet.datasets.held_out import select_part
from mmfacedet.formats.annotations.model_labels import (
    get_image_root,
    read_model_labels,
)
from mmfacedet.formats.annotations.widerface import read_annotations
from mmfacedet.structures.records import ImageRecord

Item = TypeVar('Item')


def read_widerface_records(data_root: Path, part: str) -> list[ImageRecord]:
    """Read ``'val'``, ``'train'``, or the ``'held_out'`` part of the latter.

    Each record's name is its image's path.
    """
    split = 'val' if part == 'val' else 'train'
    records = read_annotations(
        data_root / f'wider_face_split/wider_face_{split}_bbx_gt.txt'
    )
    if part == 'held_out':
        records = select_part(records, part)
    return _prefix_names(records, data_root / f'WIDER_{split}/images')


def add_labels_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'labels',
        nargs='+',
        type=Path,
        help='outputs of `mmfacedet label`; only held_out rows are read',
    )


def read_held_out_labels(path: Path) -> list[ImageRecord]:
    """Read the ``held_out`` rows of an output of ``mmfacedet label``.

    Each record's name is its image's path.
    """
    return _prefix_names(read_model_labels(path, 'val'), get_image_root(path))


def select_evenly(items: Sequence[Item], limit: int) -> Sequence[Item]:
    """Return at most ``limit`` items, at a constant stride."""
    return items[:: max(-(-len(items) // limit), 1)]


def _prefix_names(
    records: Iterable[ImageRecord], directory: Path
) -> list[ImageRecord]:
    return [r._replace(name=str(directory / r.name)) for r in records]
