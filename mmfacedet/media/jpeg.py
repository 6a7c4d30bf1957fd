"""Encodes an edited JPEG again with the least generation loss.

A block that is quantised again with the same table, on the same grid and from
the same samples gets the same coefficients, apart from rounding.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from mmfacedet.errors import InputError
from mmfacedet.media.images import EncodedImage, open_image

# Width and height of a minimum coded unit (MCU), by Pillow's subsampling code.
_MCU_SIZES = {0: (8, 8), 1: (16, 8), 2: (16, 16)}
# The EXIF orientations that reverse the stored x or y axis, or swap both.
_REVERSES_X, _REVERSES_Y = (2, 3, 7, 8), (3, 4, 6, 7)
_TRANSPOSES = 5, 6, 7, 8
# The largest step for samples that cannot be reproduced. On another grid the
# source's own steps would double its loss.
_MAX_REQUANTISATION_STEP = 4


class JpegEncoding(NamedTuple):
    """How to encode the oriented pixels of a JPEG source.

    Attributes:
        tables: Each component's 64 quantisation steps, in row-major order.
            The last table also serves the remaining components.
        subsampling: Pillow's code: 0 is 4:4:4, 1 is 4:2:2 and 2 is 4:2:0.
        content: The source file, if its samples can be reused.
    """

    tables: list[list[int]]
    subsampling: int
    content: EncodedImage | None


def read_jpeg_encoding(
    image: Any, path: Path, is_reproducible: bool
) -> JpegEncoding | None:
    """Return None unless the opened file is a grey or a YCbCr JPEG.

    Args:
        is_reproducible: False if the pixels have been converted or repaired.
    """
    if image.format not in ('JPEG', 'MPO') or image.mode not in ('L', 'RGB'):
        return None
    component_ids = bytes(layer[0] for layer in image.layer)
    is_rgb = image.mode == 'RGB' and (
        image.info.get('adobe_transform') == 0 or component_ids == b'RGB'
    )
    steps = [image.quantization.get(layer[3]) for layer in image.layer]
    if is_rgb or None in steps:
        return None
    tables = np.reshape(steps, (-1, 8, 8)).clip(1, 255)
    subsampling = max(JpegImagePlugin.get_sampling(image), 0)
    mcu_width, mcu_height = _MCU_SIZES[subsampling]
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation in _TRANSPOSES:
        tables = tables.swapaxes(1, 2)
        if subsampling == 1:  # Pillow cannot write 4:4:0.
            subsampling = 0
    is_aligned = not (
        (orientation in _REVERSES_X and image.width % mcu_width)
        or (orientation in _REVERSES_Y and image.height % mcu_height)
    )
    content = None
    if is_aligned and is_reproducible:
        content = EncodedImage(path.read_bytes(), str(path))
    else:
        tables = tables.clip(max=_MAX_REQUANTISATION_STEP)
    if len(tables) == 3 and (tables[1] == tables[2]).all():
        tables = tables[:2]
    return JpegEncoding(tables.reshape(-1, 64).tolist(), subsampling, content)


def restore_samples(
    image: Image.Image, encoding: JpegEncoding, changed_boxes: np.ndarray
) -> Image.Image:
    """Return the source's YCbCr samples, with the changed MCUs from ``image``.

    That avoids the clipping of RGB and the smoothing of chroma upsampling.

    Args:
        image: The edited RGB pixels.
        changed_boxes: (n, 4) corners around every edited pixel.
    """
    assert encoding.content is not None
    samples = _decode_samples(encoding.content, 1)
    if samples.size != image.size:
        raise InputError(f'{encoding.content}: changed while it was read')
    if encoding.subsampling == 2 and min(samples.size) > 1:
        # At half size, libjpeg returns 4:2:0 chroma without interpolation.
        half = _decode_samples(encoding.content, 2)
        chroma = [
            band.resize(
                samples.size,
                Image.Resampling.NEAREST,
                (0, 0, samples.width / 2, samples.height / 2),
            )
            for band in half.split()[1:]
        ]
        samples = Image.merge('YCbCr', [samples.getchannel(0), *chroma])
    mcu_size = _MCU_SIZES[encoding.subsampling]
    for box in changed_boxes:
        start = (np.floor(box[:2] / mcu_size) * mcu_size).clip(0, image.size)
        end = (np.ceil(box[2:] / mcu_size) * mcu_size).clip(0, image.size)
        left, top, right, bottom = map(int, (*start, *end))
        edited = image.crop((left, top, right, bottom))
        samples.paste(edited.convert('YCbCr'), (left, top))
    samples.info = {}  # Pillow's writer would copy the comment.
    return samples


def _decode_samples(content: EncodedImage, reduction: int) -> Image.Image:
    with open_image(content) as image:
        size = image.width // reduction, image.height // reduction
        image.draft('YCbCr', size)
        return ImageOps.exif_transpose(image).convert('YCbCr')
