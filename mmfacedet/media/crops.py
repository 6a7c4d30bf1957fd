"""Square crops around boxes, resampled without aliasing."""

import math

import cv2
import numpy as np

from mmfacedet.media.letterbox import PAD_VALUE

_MAX_SUPERSAMPLING = 4
# A second-stage crop spans this many box sizes, plus this many image pixels:
# a tiny face is recognised by the head and body around it.
_CONTEXT_FACTOR, _CONTEXT_PIXELS = 2, 16


def compute_context_sides(boxes: np.ndarray, scale: float = 1) -> np.ndarray:
    """Return the (n,) sides of the second-stage crops of (n, 4) corners.

    Args:
        scale: Take the context as if the image were resized by this factor.
            The sides stay in the pixels of ``boxes``.
    """
    sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
    return _CONTEXT_FACTOR * sizes + _CONTEXT_PIXELS / scale


def extract_crop(
    image: np.ndarray, centre: np.ndarray, linear: np.ndarray, side: int
) -> np.ndarray:
    """Return a (side, side, 3) crop, padded where it leaves the image.

    Args:
        image: (h, w, 3) uint8.
        centre: The crop's centre x, y in image pixels.
        linear: The (2, 2) map from offsets in the crop to those in the image.
    """
    # Sampling more densely and then averaging avoids aliasing.
    step = math.hypot(*linear[:, 0])
    factor = min(2 ** max(round(math.log2(step)), 0), _MAX_SUPERSAMPLING)
    dense_side, linear = side * factor, linear / factor
    # OpenCV has pixel centres, not corners, at integer coordinates.
    shift = centre - 0.5 - linear.sum(1) * (dense_side - 1) / 2
    crop = cv2.warpAffine(
        image,
        np.column_stack((linear, shift)),
        (dense_side, dense_side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=(PAD_VALUE,) * 3,
    )
    while len(crop) > side:
        crop = cv2.resize(crop, None, fx=0.5, fy=0.5)
    return crop
