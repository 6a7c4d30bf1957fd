"""Runs a network on parts of an image, at any scale and in bounded memory.

A window is (left, top, right, bottom) in the image's pixels. Detections are
also in the image's pixels.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from mmfacedet.inference.backends.base import Backend, detect_in_batches
from mmfacedet.media.letterbox import letterbox
from mmfacedet.structures.detections import Detections, concatenate_detections
from mmfacedet.structures.landmarks import LANDMARKS

Window = tuple[int, int, int, int]

# Both in the network's input pixels.
MAX_TILE_SIDE = 1536
TILE_OVERLAP = 192
# A box closer to a tile boundary than this many input pixels plus this
# fraction of its size may be part of a face. With TILE_OVERLAP, every face of
# up to 120 pixels is still kept in some tile.
_MARGIN_PIXELS, _MARGIN_FRACTION = 4, 0.25
# Consecutive tiles are batched up to this many input pixels in total.
_MAX_BATCH_PIXELS = 512 * 512


def detect_in_windows(
    backend: Backend,
    image: np.ndarray,
    windows: Iterable[Window],
    scale: float,
    threshold: float,
) -> Detections:
    """Detect in one or more windows, dropping boxes at tile boundaries."""
    results = []
    for tiles, inputs in _group_tile_inputs(image, windows, scale):
        outputs = detect_in_batches(backend, inputs, threshold)
        for tile, output in zip(tiles, outputs, strict=True):
            detections = map_to_image(output, (scale, scale), tile[:2])
            results.append(_drop_truncated(detections, tile, image, scale))
    return concatenate_detections(results)


def _group_tile_inputs(
    image: np.ndarray, windows: Iterable[Window], scale: float
) -> Iterator[tuple[list[Window], list[np.ndarray]]]:
    """Yield groups of tiles, with their padded (h, w, 3) network inputs."""
    tiles: list[Window] = []
    inputs: list[np.ndarray] = []
    pixel_count = 0
    for window in windows:
        for tile in split_into_tiles(window, scale):
            left, top, right, bottom = tile
            crop = resize_image(image[top:bottom, left:right], scale)
            input_image = letterbox(crop)[0]
            area = math.prod(input_image.shape[:2])
            if tiles and pixel_count + area > _MAX_BATCH_PIXELS:
                yield tiles, inputs
                tiles, inputs, pixel_count = [], [], 0
            tiles.append(tile)
            inputs.append(input_image)
            pixel_count += area
    yield tiles, inputs


def _drop_truncated(
    detections: Detections, tile: Window, image: np.ndarray, scale: float
) -> Detections:
    """Drop the boxes near those tile edges that are not image edges."""
    image_window = (0, 0, *image.shape[1::-1])
    if tile == image_window or not len(detections):
        return detections
    is_interior = np.not_equal(tile, image_window)
    distances = (detections.boxes - tile) * (1, 1, -1, -1)
    margins = _MARGIN_FRACTION * detections.get_long_sides()
    margins += _MARGIN_PIXELS / scale
    return detections[distances[:, is_interior].min(1) >= margins]


def split_into_tiles(window: Window, scale: float) -> Iterator[Window]:
    """Cover a window with equal tiles of at most ``MAX_TILE_SIDE`` scaled."""
    spans = []
    overlap = math.ceil(TILE_OVERLAP / scale)
    max_step = int(MAX_TILE_SIDE / scale) - overlap
    for start, end in (window[::2], window[1::2]):
        length = end - start - overlap
        count = max(math.ceil(length / max_step), 1)
        edges = [start + length * step // count for step in range(count + 1)]
        spans.append(
            [(edges[i], edges[i + 1] + overlap) for i in range(count)]
        )
    for (left, right), (top, bottom) in product(*spans):
        yield left, top, right, bottom


def map_to_image(
    detections: Detections,
    factors: tuple[float, float],
    origin: tuple[int, int] = (0, 0),
) -> Detections:
    """Convert a back end's detections from input pixels to the image's.

    Args:
        factors: Input pixels per image pixel, in x and y.
        origin: The input's top left corner, in the image's pixels.
    """

    def map_points(points: np.ndarray, point_count: int) -> np.ndarray:
        # NumPy broadcasts over one long axis faster than over x, y pairs.
        rows = points.reshape(-1, 2 * point_count)
        rows = rows / np.array(factors * point_count, np.float32)
        rows += np.array(origin * point_count, np.float32)
        return rows.reshape(points.shape)

    landmarks = detections.landmarks
    if landmarks is not None:
        landmarks = map_points(landmarks, LANDMARKS)
    boxes = map_points(detections.boxes, 2)
    return replace(detections, boxes=boxes, landmarks=landmarks)


def resize_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Halve as often as possible, which averages, and then interpolate.

    That is several times faster than OpenCV's averaging at other factors.
    """
    while scale != 1:
        step = max(scale, 0.5)
        # A side must not shrink to 0 pixels.
        fy, fx = (max(step, 1 / side) for side in image.shape[:2])
        image = cv2.resize(image, None, fx=fx, fy=fy)
        scale /= step
    return image
