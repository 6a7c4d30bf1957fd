"""Image files as arrays."""

import contextlib
import functools
import io
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

import cv2
import numpy as np
from PIL import Image, ImageOps

from mmfacedet.errors import InputError

# Above the 200 megapixels of the largest phone cameras.
MAX_PIXELS = 250_000_000
# Pillow's own limit would warn from 89 megapixels on.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

# Told by their content. Pillow's other formats include PostScript.
_FORMATS = 'JPEG PNG HEIF WEBP TIFF BMP GIF PPM AVIF JPEG2000'
_JPEG_FORMATS = 'JPEG', 'MPO'
_JPEG_END_MARKER = b'\xff\xd9'


@dataclass(frozen=True)
class EncodedImage:
    """An image file's content, and a name for it in error messages."""

    content: bytes
    name: str

    def __str__(self) -> str:
        return self.name


ImageFile = str | Path | EncodedImage
Decoded = TypeVar('Decoded')
_File = TypeVar('_File', bound=ImageFile)


@functools.cache
def _get_formats() -> list[str]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    Image.init()
    return [name for name in _FORMATS.split() if name in Image.OPEN]


def _open_binary(path: ImageFile) -> BinaryIO:
    if isinstance(path, EncodedImage):
        return io.BytesIO(path.content)
    # Opening a FIFO would block.
    if not stat.S_ISREG(Path(path).stat().st_mode):
        raise InputError(f'{path}: not a readable regular file')
    return Path(path).open('rb')


@contextlib.contextmanager
def open_image(path: ImageFile, trailer: bytes = b'') -> Iterator[Image.Image]:
    """Open a file without decoding it, for its frames, alpha or profile.

    Args:
        trailer: Bytes that are appended to the file's content.

    Raises:
        InputError: If it is no image, or has more than ``MAX_PIXELS``.
    """
    too_large = f'{path}: more than {MAX_PIXELS // 10**6} megapixels'
    with _open_binary(path) as file:
        content = io.BytesIO(file.read() + trailer) if trailer else file
        try:
            image = Image.open(content, formats=_get_formats())
        except (
            Image.DecompressionBombError,
            Image.DecompressionBombWarning,
        ) as error:
            raise InputError(too_large) from error
        except Exception as error:  # Pillow's plugins raise all types.
            raise InputError(f'{path}: not a readable image') from error
        if image.width * image.height > MAX_PIXELS:
            raise InputError(too_large)
        yield image


def convert_to_oriented_bgr(image: Image.Image) -> np.ndarray:
    """Decode the current frame to (h, w, 3) uint8 BGR, auto-rotated.

    Alpha is dropped, so what lies under transparent pixels shows.
    """
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(('I', 'F')):
        # Pillow's conversion would clip these greys at 255.
        grey = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        top = float(grey.max(initial=1))
        white = next((w for w in (1, 255, 65535) if top <= w), top)
        grey = cv2.convertScaleAbs(grey, alpha=255 / white)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    if image.mode not in ('RGB', 'RGBA'):
        image = image.convert('RGBA')
    return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)


def read_image(path: ImageFile) -> np.ndarray:
    """Decode to (h, w, 3) uint8 BGR, with the EXIF orientation applied.

    Of an animated or multi-page file, this is the first frame.

    Raises:
        InputError: If any pixel cannot be decoded.
    """
    pixels, is_truncated = decode_image(path)
    if is_truncated:
        # If only the end marker is missing, the decoder reads no further data.
        padded = _decode(path, b'\x55' * 64 + _JPEG_END_MARKER)
        if not np.array_equal(pixels, padded):
            raise InputError(f'{path}: not a readable image (truncated)')
    return pixels


def decode_image(path: ImageFile) -> tuple[np.ndarray, bool]:
    """Like :func:`read_image`, but accept a truncated JPEG.

    Returns:
        The pixels, and whether the file is truncated.
    """
    return retry_truncated_jpeg(_decode, path)


def retry_truncated_jpeg(
    decode: Callable[[_File, bytes], Decoded], path: _File
) -> tuple[Decoded, bool]:
    """Call ``decode(path, trailer)``, with an end marker if a JPEG fails.

    Returns:
        The result, and whether the end marker was needed.
    """
    try:
        return decode(path, b''), False
    except InputError:
        with open_image(path) as image:
            if image.format not in _JPEG_FORMATS:
                raise
        return decode(path, _JPEG_END_MARKER), True


@contextlib.contextmanager
def convert_decoder_errors(path: ImageFile) -> Iterator[None]:
    """Raise ``InputError`` for the many types that Pillow's decoders raise."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f'{path}: not a readable image ({str(error).strip()})'
        ) from error


def _decode(path: ImageFile, trailer: bytes) -> np.ndarray:
    with open_image(path, trailer) as image, convert_decoder_errors(path):
        if image.format not in _JPEG_FORMATS or image.mode not in ('RGB', 'L'):
            return convert_to_oriented_bgr(image)
        # OpenCV decodes directly to BGR, which avoids two copies.
        with _open_binary(path) as file:
            data = np.frombuffer(file.read() + trailer, np.uint8)
        pixels = cv2.imdecode(data, cv2.IMREAD_COLOR)
        if pixels is None:
            raise InputError(f'{path}: not a readable image')
        return pixels


def read_image_size(path: str | Path) -> tuple[int, int]:
    """Return the stored (width, height) from the header, without decoding."""
    with open_image(path) as image:
        return image.size
