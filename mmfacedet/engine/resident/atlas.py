"""Holds decoded images on a device and renders planned views from them."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from mmfacedet.datasets.transforms.tile_mosaic import halve_image
from mmfacedet.datasets.transforms.tile_planner import (
    CELL_SIZE,
    MAX_TILE_COUNT,
    PYRAMID_LEVEL_COUNT,
    Tile,
    get_sampling_matrix,
)
from mmfacedet.media.letterbox import PAD_VALUE


class AtlasLayout:
    """The position of every image's pyramid in one flat byte buffer.

    Each level is a luma plane followed by Cr and Cb planes of half the width
    and height, as in a JPEG file. A pyramid takes 2 bytes for each pixel.

    Args:
        sizes: The (width, height) of each image.

    Attributes:
        level_sizes: (images, levels + 1, 2) widths and heights.
        offsets: (images, levels) index of each level's first byte.
        byte_count: The length of the buffer.
    """

    def __init__(self, sizes: Sequence[tuple[int, int]]) -> None:
        shifts = np.arange(PYRAMID_LEVEL_COUNT + 1)[:, None]
        self.level_sizes = (np.array(sizes)[:, None] >> shifts).clip(1)
        areas = self.level_sizes.prod(2)
        lengths = areas[:, :-1] + 2 * areas[:, 1:]
        self.offsets = lengths.cumsum().reshape(lengths.shape) - lengths
        self.byte_count = int(lengths.sum())

    def encode_tiles(
        self, views: Sequence[Sequence[Tile]], size: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the arguments of :func:`render_views`, of constant shapes.

        Row 0 of the tile arrays maps outside an image, so it renders padding.
        """
        cell_count = size // CELL_SIZE
        cell_tiles = np.zeros((len(views), cell_count, cell_count), np.int16)
        row_count = 1 + len(views) * MAX_TILE_COUNT
        matrices = np.full((row_count, 2, 3), -1, np.float32)
        planes = np.ones((row_count, 3), np.int64)
        row = 0
        for cells, tiles in zip(cell_tiles, views, strict=True):
            for tile in tiles:
                row += 1
                left, top, right, bottom = (
                    side // CELL_SIZE for side in tile.region
                )
                cells[top:bottom, left:right] = row
                matrices[row] = get_sampling_matrix(tile)
                key = tile.image_index, tile.level
                planes[row] = self.offsets[key], *self.level_sizes[key]
        return cell_tiles, matrices, planes


def encode_pyramid(image: np.ndarray) -> np.ndarray:
    """Turn (h, w, 3) uint8 BGR into its bytes of an :class:`AtlasLayout`."""
    level = cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)
    planes = []
    for _ in range(PYRAMID_LEVEL_COUNT):
        planes.append(cv2.extractChannel(level, 0))
        level = halve_image(level)
        planes += cv2.split(level)[1:]
    return np.concatenate(planes, axis=None)


def render_views(
    atlas: Tensor, cell_tiles: Tensor, matrices: Tensor, planes: Tensor
) -> Tensor:
    """Return (batch, size, size, 3) uint8 BGR views, as ``TileMosaic`` draws.

    Every operation is pointwise, so ``torch.compile`` fuses them.

    Args:
        atlas: (bytes,) uint8 pyramids.
        cell_tiles: (batch, cells, cells) row of the tile at each cell.
        matrices: (tiles, 2, 3) maps from view pixels to level pixels.
        planes: (tiles, 3) int64 offset, width and height of each tile's level.
    """
    # The axes are batch, cell row, row in the cell, cell column, column in it.
    rows = cell_tiles.long()[:, :, None, :, None]
    size = cell_tiles.shape[1] * CELL_SIZE
    centres = torch.arange(size, device=atlas.device).view(-1, CELL_SIZE) + 0.5
    x, y = (
        matrix[rows, 0] * centres
        + matrix[rows, 1] * centres[:, :, None, None]
        + matrix[rows, 2]
        for matrix in matrices.unbind(1)
    )
    offset, width, height = (column[rows] for column in planes.unbind(1))
    inside = (x >= 0) & (y >= 0) & (x <= width) & (y <= height)
    luma = _sample_plane(atlas, offset, width, height, x, y)
    offset = offset + width * height
    width, height = (width // 2).clamp(min=1), (height // 2).clamp(min=1)
    cr, cb = (
        _sample_plane(atlas, start, width, height, x / 2, y / 2) - 128
        for start in (offset, offset + width * height)
    )
    # The inverse of OpenCV's BGR2YCrCb.
    differences = 1.773 * cb, -0.714 * cr - 0.344 * cb, 1.403 * cr
    channels = [
        (luma + difference + 0.5).where(inside, PAD_VALUE).clamp(0, 255).byte()
        for difference in differences
    ]
    return torch.stack(channels, -1).view(-1, size, size, 3)


def _sample_plane(
    atlas: Tensor,
    offset: Tensor,
    width: Tensor,
    height: Tensor,
    x: Tensor,
    y: Tensor,
) -> Tensor:
    """Interpolate bilinearly at (x, y), repeating the plane's border."""
    x = (x - 0.5).clamp(min=0).minimum(width - 1)
    y = (y - 0.5).clamp(min=0).minimum(height - 1)
    left, top = x.long(), y.long()
    right, bottom = (
        (left + 1).minimum(width - 1),
        (top + 1).minimum(height - 1),
    )
    upper, lower = (
        atlas[start + left]
        .float()
        .lerp(atlas[start + right].float(), x - left)
        for start in (offset + top * width, offset + bottom * width)
    )
    return upper.lerp(lower, y - top)
