"""FDDB's folds, images and detection files.

An ellipse is ``a b angle cx cy``: the semi-axes and the centre in pixels, and
the direction of the first axis in radians, with y pointing down.
"""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import (
    Block,
    BlockFile,
    format_block,
    get_image_key,
    xywh_to_xyxy,
)
from mmfacedet.media.images import read_image_size
from mmfacedet.structures.detections import Detections

#: The parts of an image's name, as in ``2002/08/11/big/img_591``.
NAME_DEPTH = 5
_FOLD_COUNT = 10
DOWNLOAD = (
    'Download FDDB-folds.tgz and originalPics.tar.gz from '
    'http://vis-www.cs.umass.edu/fddb/ and unpack both in the root.'
)


class EllipseDetections(NamedTuple):
    """One image's (n, 5) detected ellipses and their (n,) scores."""

    ellipses: np.ndarray
    scores: np.ndarray


def read_folds(root: str | Path) -> dict[str, np.ndarray]:
    """Map each image of the ten folds, in order, to its (n, 5) ellipses."""
    faces: dict[str, np.ndarray] = {}
    for fold in range(1, _FOLD_COUNT + 1):
        stem = Path(root, f'FDDB-folds/FDDB-fold-{fold:02}').expanduser()
        path, listing = Path(f'{stem}-ellipseList.txt'), Path(f'{stem}.txt')
        if not path.is_file():
            raise InputError(f'{path} is missing. {DOWNLOAD}')
        file = BlockFile(path)
        blocks = list(file.read_blocks({6: 'a b angle cx cy 1'}))
        names = [block.name for block in blocks]
        if not names:
            raise InputError(f'{path}: the file is empty. {DOWNLOAD}')
        if (
            listing.is_file()
            and BlockFile(listing).read_image_names() != names
        ):
            raise InputError(
                f'{path} and {listing} name different images. {DOWNLOAD}'
            )
        for block in blocks:
            if block.name in faces:
                raise file.make_error(
                    block.start, f'{block.name} is in two folds.'
                )
            faces[block.name] = _parse_ellipses(file, block)
    return faces


def find_image_directory(root: str | Path) -> Path:
    """Return ``root/originalPics``, or the root if the years lie in it."""
    root = Path(root).expanduser()
    for directory in (root / 'originalPics', root):
        if any(directory.glob('200[23]')):
            return directory
    raise InputError(
        f"{root} holds neither originalPics/2002 nor 2002. FDDB's overlaps "
        f'are clipped to the image, so scoring needs the images. {DOWNLOAD}'
    )


def read_image_sizes(
    root: str | Path, names: Iterable[str]
) -> dict[str, tuple[int, int]]:
    """Read each image's width and height from its header."""
    directory = find_image_directory(root)
    sizes = {}
    for name in names:
        path = directory / f'{name}.jpg'
        if not path.is_file():
            raise InputError(f'{path} is missing. {DOWNLOAD}')
        sizes[name] = read_image_size(path)
    return sizes


def read_detections(
    path: str | Path, names: Collection[str]
) -> dict[str, Detections | EllipseDetections]:
    """Read a file of boxes or of ellipses, with its images in any order.

    Args:
        path: The file. Names in it may have leading directories and a suffix.
        names: The images of the folds; any other is an error.
    """
    file = BlockFile(Path(path).expanduser())
    layouts = {5: 'x y w h score', 6: 'a b angle cx cy score'}
    detections: dict[str, Detections | EllipseDetections] = {}
    for block in file.read_blocks(layouts):
        name, rows = get_image_key(block.name, NAME_DEPTH), block.rows
        if name not in names:
            raise file.make_error(
                block.start,
                f'the folds have no image {name}; their names look like '
                f'{next(iter(names))}.',
            )
        if name in detections:
            raise file.make_error(block.start, f'{name} is listed twice.')
        if rows.shape[1] == 5:
            detections[name] = Detections(xywh_to_xyxy(rows), rows[:, 4])
        else:
            detections[name] = EllipseDetections(
                _parse_ellipses(file, block), rows[:, 5]
            )
    if not detections:
        raise InputError(f'{path}: the file is empty.')
    return detections


def write_detections(
    path: str | Path, detections: Mapping[str, Detections]
) -> None:
    """Write boxes; the official evaluator wants them in the folds' order."""
    blocks = [
        format_block(name, regions) for name, regions in detections.items()
    ]
    Path(path).write_text(''.join(blocks), encoding='utf-8')


def compute_enclosing_boxes(ellipses: np.ndarray) -> np.ndarray:
    """Return the (n, 4) corners of the ellipses' axis-aligned boxes."""
    a, b, angle = ellipses[:, :3].T
    cos, sin = np.cos(angle), np.sin(angle)
    half = np.c_[np.hypot(a * cos, b * sin), np.hypot(a * sin, b * cos)]
    centres = ellipses[:, 3:]
    return np.hstack([centres - half, centres + half])


def _parse_ellipses(file: BlockFile, block: Block) -> np.ndarray:
    negative = (block.rows[:, :2] < 0).any(axis=1)
    if negative.any():
        raise file.make_error(
            block.start + 2 + int(negative.argmax()),
            'six columns are an ellipse, "a b angle cx cy score", whose '
            'semi-axes a and b cannot be negative.',
        )
    return block.rows[:, :5]
