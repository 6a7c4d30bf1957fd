"""Fits an image to a network's input."""

import cv2
import numpy as np

PAD_VALUE = 114
SIZE_DIVISOR = 32


def letterbox(
    image: np.ndarray, long_side: int | None = None
) -> tuple[np.ndarray, tuple[float, float]]:
    """Resize, then pad the bottom and right to the next multiples of 32.

    Args:
        image: (h, w, 3) uint8.
        long_side: The longer side after resizing; None keeps the size.

    Returns:
        The padded image, and the x and y factors from original to input
        pixels. There is no offset.
    """
    height, width = image.shape[:2]
    scale = long_side / max(height, width) if long_side else 1
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if scale != 1:
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        image = cv2.resize(image, size, interpolation=method)
    right, bottom = (-side % SIZE_DIVISOR for side in size)
    padded = cv2.copyMakeBorder(
        image, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(PAD_VALUE,) * 3
    )
    return padded, (size[0] / width, size[1] / height)
