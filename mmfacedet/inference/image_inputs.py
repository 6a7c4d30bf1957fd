"""Decodes the image types that the Python interface accepts."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from mmfacedet.errors import InputError
from mmfacedet.media.images import (
    EncodedImage,
    convert_decoder_errors,
    convert_to_oriented_bgr,
    read_image,
)

_Bytes = bytes | bytearray | memoryview
ImageLike = str | os.PathLike | _Bytes | BinaryIO | Image.Image | np.ndarray


def is_image_collection(value: object) -> bool:
    """Tell many images from one, which may be iterable too."""
    if isinstance(value, np.ndarray):
        return value.ndim == 4
    return isinstance(value, Iterable) and not (
        isinstance(value, str | _Bytes) or hasattr(value, 'read')
    )


def get_source_path(image: object) -> Path | None:
    """Return the path that an image is, or was opened from."""
    if isinstance(image, Image.Image):
        image = getattr(image, 'filename', None)
    elif not isinstance(image, os.PathLike) and hasattr(image, 'read'):
        image = getattr(image, 'name', None)
    if isinstance(image, str | os.PathLike) and image:
        return Path(image).expanduser()
    return None


def convert_to_bgr(image: object) -> np.ndarray:
    """Return (h, w, 3) uint8 BGR that shares no memory with ``image``.

    A caller may overwrite its array while prefetching is ahead of detection,
    or while ``Faces.image`` is still in use.
    """
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image).expanduser())
    if isinstance(image, Image.Image):
        with convert_decoder_errors(get_source_path(image) or 'PIL image'):
            return convert_to_oriented_bgr(image)
    if isinstance(image, np.ndarray):
        return _convert_array(image)
    if isinstance(image, _Bytes):
        content = bytes(image)
        return read_image(EncodedImage(content, f'{len(content):,} bytes'))
    if not hasattr(image, 'read'):
        raise InputError(
            'An image is a path, encoded bytes, a binary file, a PIL image or '
            f'a BGR array, not a {type(image).__name__}'
        )
    name = str(get_source_path(image) or type(image).__name__)
    if isinstance(image, io.TextIOBase):
        raise InputError(f"{name}: open the file in binary mode, 'rb'")
    if not (content := image.read()):
        raise InputError(f'{name}: no bytes from its position on')
    return read_image(EncodedImage(content, name))


def _convert_array(image: np.ndarray) -> np.ndarray:
    channels = image.shape[2:] if image.ndim > 1 else None
    if (
        image.dtype != np.uint8
        or channels not in ((), (1,), (3,), (4,))
        or not image.size
    ):
        raise InputError(
            'An array must be uint8 and (height, width, 3) BGR, or grey or '
            f'BGRA, not {image.dtype} and {image.shape}'
        )
    if channels == (3,):
        return np.array(image, order='C')
    code = cv2.COLOR_BGRA2BGR if channels == (4,) else cv2.COLOR_GRAY2BGR
    return cv2.cvtColor(image, code)
