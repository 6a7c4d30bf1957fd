"""Reduces an edited image to a palette, and preserves the unedited pixels."""

import numpy as np
from PIL import Image

_PALETTE_SIZE = 256
# The rarest unedited colours are dropped to leave this many for the edits.
_MIN_FREE_COLOURS = 16


def quantise_edits(image: Image.Image, boxes: np.ndarray) -> Image.Image:
    """Convert RGB to mode P, given (n, 4) corners around the edited pixels.

    The image is returned as it is if the other pixels fit in no palette.
    """
    is_edited = np.zeros(image.size[::-1], bool)
    for x1, y1, x2, y2 in (boxes + np.r_[0, 0, 1, 1]).clip(0).astype(int):
        is_edited[y1:y2, x1:x2] = True
    pixels = np.asarray(image)
    codes = pixels @ np.r_[1, 2**8, 2**16]
    unique_codes, counts = np.unique(codes[~is_edited], return_counts=True)
    if len(unique_codes) > _PALETTE_SIZE or not is_edited.any():
        return image
    commonest = np.argsort(-counts)[: _PALETTE_SIZE - _MIN_FREE_COLOURS]
    kept_codes = unique_codes[np.sort(commonest)]
    is_edited |= ~np.isin(codes, kept_codes)
    edits = Image.fromarray(pixels[is_edited][None])
    palette = (kept_codes[:, None] >> np.r_[0, 8, 16] & 255).ravel().tolist()
    palette += edits.quantize(_PALETTE_SIZE - len(kept_codes)).getpalette()
    template = Image.new('P', (1, 1))
    template.putpalette(palette)
    indices = kept_codes.searchsorted(codes).astype(np.uint8)
    indices[is_edited] = np.asarray(
        edits.quantize(palette=template, dither=Image.Dither.NONE)
    )[0]
    quantised = Image.fromarray(indices)
    quantised.putpalette(palette)
    return quantised
