"""Finds the runs of video frames among a data set's images."""

import functools
import re
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mmfacedet.errors import InputError
from mmfacedet.media.images import convert_decoder_errors, open_image

_THUMBNAIL_SIDE = 16
# Frames of one shot exceed this, and unrelated photos rarely do.
_MIN_CORRELATION = 0.8
# In images. It bridges a flash, or the interleaved frames of a few cameras.
_MAX_LAG = 4


def find_frame_sequences(
    paths_by_key: Mapping[str, Sequence[Path]],
) -> list[list[str]]:
    """Partition the keys into runs of consecutive, similar images.

    A name alone does not tell ``0002.jpg`` the frame from ``0002.jpg`` the
    photo, so the names give the order and the pixels give the boundaries.

    Args:
        paths_by_key: The files of each image, which are its copies and
            augmented variants. Numbers in the keys are sorted by value.

    Returns:
        Each sequence's keys in order. A photo is a sequence of length 1.
    """
    keys = sorted(paths_by_key, key=_get_natural_sort_key)
    starts: list[int] = []
    previous_descriptors: deque[np.ndarray] = deque(maxlen=_MAX_LAG)
    for index, key in enumerate(keys):
        descriptors = np.stack(list(map(_read_descriptor, paths_by_key[key])))
        starts.append(index)
        for lag, previous in enumerate(reversed(previous_descriptors), 1):
            if (descriptors @ previous.T).max() >= _MIN_CORRELATION:
                while starts[-1] > index - lag:
                    starts.pop()
        previous_descriptors.append(descriptors)
    ends = [*starts[1:], len(keys)]
    return [keys[start:end] for start, end in zip(starts, ends, strict=False)]


def _get_natural_sort_key(name: str) -> tuple[list[str | int], str]:
    """Return a key that sorts ``frame9`` before ``frame10``."""
    parts = re.split(r'([0-9]+)', name)
    return [int(p) if i % 2 else p for i, p in enumerate(parts)], name


def _read_descriptor(path: Path) -> np.ndarray:
    """Return a flat grey thumbnail with zero mean and unit norm.

    The dot product of two is their correlation. It is 0 for a uniform image.
    """
    status = path.stat()
    thumbnail = _read_thumbnail(path, status.st_mtime_ns, status.st_size)
    pixels = np.frombuffer(thumbnail, np.uint8).astype(np.float32)
    pixels -= pixels.mean()
    return pixels / max(float(np.linalg.norm(pixels)), 1e-6)


@functools.lru_cache(maxsize=2**18)
def _read_thumbnail(path: Path, mtime_ns: int, byte_count: int) -> bytes:
    """Decode each version of a file once for the train and val data sets."""
    size = _THUMBNAIL_SIDE, _THUMBNAIL_SIDE
    try:
        with convert_decoder_errors(path), open_image(path) as image:
            image.draft('L', size)
            # Mode L would clip 16-bit values.
            is_16_bit = image.mode.startswith('I')
            grey = image.convert('F' if is_16_bit else 'L')
            pixels = np.asarray(grey.resize(size, Image.Resampling.BOX))
    except InputError:
        # The loader reports a damaged file when it reads it.
        return bytes(_THUMBNAIL_SIDE**2)
    if is_16_bit:
        pixels = pixels * (255 / max(pixels.max(), 1))
    return pixels.astype(np.uint8).tobytes()
