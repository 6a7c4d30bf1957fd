"""Encodes the images that the review page shows."""

import cv2
import numpy as np

from mmfacedet.inference.anonymise.areas import get_window, scale_boxes
from mmfacedet.media.pages import composite_on_grey

THUMBNAIL_SIDE = 128  # pixels


def encode_preview(pixels: np.ndarray, max_side: int) -> bytes:
    """Return (h, w, 3 or 4) uint8 as a JPEG of at most ``max_side``."""
    if pixels.shape[2] == 4:
        pixels = composite_on_grey(pixels, 128)
    if (factor := max_side / max(pixels.shape[:2])) < 1:
        size = [max(round(side * factor), 1) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    quality = cv2.IMWRITE_JPEG_QUALITY, 90
    return cv2.imencode('.jpg', pixels, quality)[1].tobytes()


def encode_thumbnail(pixels: np.ndarray, box: list[float]) -> bytes:
    """Return a JPEG of (4,) corners and their surroundings."""
    surroundings = scale_boxes(np.array(box), 1.8) + np.r_[-2, -2, 2, 2]
    window = get_window(surroundings, pixels.shape)
    return encode_preview(pixels[window or ...], THUMBNAIL_SIDE)
