"""Plans a training view that is packed with crops of several images.

Planning reads labels and image sizes but no pixels, so the same plan can be
rendered by a loader worker or on a GPU.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import random, uniform

from mmfacedet.datasets.transforms.random_geometry import (
    sample_linear_map,
    sample_log_uniform,
)
from mmfacedet.errors import InputError
from mmfacedet.media.letterbox import SIZE_DIVISOR
from mmfacedet.structures.boxes import transform_extents
from mmfacedet.structures.landmarks import MIRRORED
from mmfacedet.structures.records import ImageRecord, get_landmarks_or_nan

# Left, top, right and bottom in view pixels, all multiples of CELL_SIZE.
Region = tuple[int, int, int, int]

CELL_SIZE = 8
MAX_TILE_COUNT = 16
PYRAMID_LEVEL_COUNT = 4
_MIN_FREE_SIDE = 48
# The range of a tile's longest allowed side, as a fraction of the view's.
_TILE_SIDE_RANGE = (0.4, 1.3)
_FACE_SCALE_RANGE = (0.12, 1.6)
_ENLARGEMENT_RANGE = (2.0, 8.0)
# The sides of a close-up, in sides of its face.
_CLOSE_UP_RANGE = (1.1, 3.0)
# In view pixels: the padding around an isolated crop, and the sides of one
# without a face.
_MARGIN_RANGE, _PATCH_SIDE_RANGE = (8, 56), (16, 80)
# Beyond about 50 degrees, `min_side` is multiplied by this factor: a tiny face
# is recognised by the body below it, not by its own features.
_MIN_UPRIGHT_COSINE, _ROTATED_MIN_SIDE_FACTOR = 0.64, 2.5
# An enlarged face of fewer image pixels is a featureless blob.
_MIN_ENLARGED_FACE = 20
# A face wider than this, in view pixels, of which less than the fraction is
# visible, is background: an eye or a cheek alone must not be detected.
_FRAGMENT_WIDTH, _FRAGMENT_FRACTION = 200, 0.3


class ImageSource(Protocol):
    """The labels and (width, height) of the images that tiles come from."""

    records: list[ImageRecord]
    sizes: Sequence[tuple[int, int]]

    def sample_image_index(self) -> int:
        """Return a random index into ``records``."""


class Tile(NamedTuple):
    """One crop of a view.

    Attributes:
        image_index: The index into the source's ``records``.
        region: The part of the view that the crop fills.
        matrix: The (2, 3) affine map from image pixels to view pixels, with
            pixel corners at integer coordinates.
        level: How often to halve the image before bilinear sampling.
    """

    image_index: int
    region: Region
    matrix: np.ndarray
    level: int


class ViewPlan(NamedTuple):
    """The tiles of a view, and its faces in view pixels."""

    tiles: list[Tile]
    labels: ImageRecord


@dataclass
class TilePlanner:
    """Fills a square with crops, each scaled, rotated and mirrored on its own.

    A crop is never larger than its scaled image, and the remaining area takes
    further crops. So a small photo costs only the pixels that it covers.

    Attributes:
        size: The side of the view, in pixels.
        long_side: An image with a longer side is reduced to this at scale 1.
        scale_range: The range of the log-uniform scale.
        focus_prob: The probability that a crop is positioned on a face, or on
            a proposal of a ``ProposalMixtureDataset``.
        face_size_prob: The probability that this face sets the scale instead,
            so that the root of its area is log-uniform in ``face_sizes``.
        face_sizes: In view pixels.
        close_up_prob: The probability that the crop holds little but it.
        isolate_prob: The probability of a close-up surrounded by padding. Most
            small faces are in crowds, and a network learns to miss the others.
            Half of these crops are from anywhere, so their edges give no cue.
        enlarge_prob: The probability of a scale of 2 to 8. Smooth skin, hair
            and cloth are what a detector meets in a high-resolution photo.
        quarter_turn_prob: The probability of 90, 180 or 270 degrees.
        tilt_prob: The probability of up to 45 degrees either way. Half of the
            quarter turns are tilted as well.
        flip_prob: The probability of a mirror image.
        min_side: A face with a side up to this, in view pixels, is ignored.
        min_visible: A face with less of its area in the crop is ignored.
        tiles_per_image: The number of crops from each sampled image. More
            than 1 saves decoding when the images do not fit the cache.
    """

    size: int = 512
    long_side: int = 1024
    scale_range: tuple[float, float] = (0.45, 1.4)
    focus_prob: float = 0.85
    face_size_prob: float = 0.4
    face_sizes: tuple[float, float] = (8, 128)
    close_up_prob: float = 0.04
    isolate_prob: float = 0.06
    enlarge_prob: float = 0.05
    quarter_turn_prob: float = 0.12
    tilt_prob: float = 0.1
    flip_prob: float = 0.5
    min_side: float = 4.0
    min_visible: float = 0.4
    tiles_per_image: int = 1

    def __post_init__(self) -> None:
        if self.size <= 0 or self.size % SIZE_DIVISOR:
            raise InputError(
                f'size must be a multiple of {SIZE_DIVISOR}, not {self.size}'
            )
        for name in 'scale_range', 'face_sizes':
            low, high = getattr(self, name)
            if not 0 < low <= high:
                raise InputError(
                    f'{name} must be 0 < low <= high, not {(low, high)}'
                )
        if self.tiles_per_image < 1:
            raise InputError(
                'tiles_per_image must be at least 1, not '
                f'{self.tiles_per_image}'
            )

    def plan_view(self, source: ImageSource, image_index: int) -> ViewPlan:
        """Plan a view whose first tile is from the image ``image_index``."""
        free_regions = [(0, 0, self.size, self.size)]
        tiles: list[Tile] = []
        while free_regions and len(tiles) < MAX_TILE_COUNT:
            if tiles and not len(tiles) % self.tiles_per_image:
                image_index = source.sample_image_index()
            free_regions.sort(key=lambda r: (r[2] - r[0]) * (r[3] - r[1]))
            free_region = free_regions.pop()
            margin = self._sample_margin(free_region)
            inner_region = _expand_region(free_region, -margin)
            tile = self._plan_tile(
                source, image_index, inner_region, is_isolated=margin > 0
            )
            tiles.append(tile)
            used_region = _expand_region(tile.region, margin)
            free_regions += _split_remainder(free_region, used_region)
        labels = [
            self._transform_labels(source.records[tile.image_index], tile)
            for tile in tiles
        ]
        columns = map(np.concatenate, zip(*labels, strict=True))
        return ViewPlan(tiles, ImageRecord('', *columns))

    def _sample_margin(self, free_region: Region) -> int:
        """Return the padding around the next crop: 0 unless it is isolated."""
        if random() >= self.isolate_prob:
            return 0
        left, top, right, bottom = free_region
        max_margin = min(right - left, bottom - top) // 3
        margin = min(int(uniform(*_MARGIN_RANGE)), max_margin)
        return margin // CELL_SIZE * CELL_SIZE

    def _plan_tile(
        self,
        source: ImageSource,
        image_index: int,
        free_region: Region,
        is_isolated: bool,
    ) -> Tile:
        """Plan a crop at the top left corner of ``free_region``."""
        image_size = np.array(source.sizes[image_index])
        face = None
        if random() < (0.5 if is_isolated else self.focus_prob):
            face = _sample_focus(source, image_index)
        scale = self._sample_scale(image_size, face)
        linear, is_sideways = sample_linear_map(
            scale, self.quarter_turn_prob, self.tilt_prob, self.flip_prob
        )

        # From here on, lengths are in view pixels from the image's centre.
        extent = np.hypot(*linear) * image_size
        extent = extent[::-1] if is_sideways else extent
        max_size = uniform(*_TILE_SIDE_RANGE, 2) * self.size
        if face is not None:
            face_extent = transform_extents(face[1] - face[0], linear)
            max_size = np.maximum(max_size, 1.3 * face_extent)
            if is_isolated or random() < self.close_up_prob:
                max_size = face_extent * uniform(*_CLOSE_UP_RANGE, 2)
        elif is_isolated:
            max_size = uniform(*_PATCH_SIDE_RANGE, 2)
        start, end = np.reshape(free_region, (2, 2))
        cell_counts = np.ceil(np.minimum(extent, max_size) / CELL_SIZE)
        size = np.minimum(cell_counts.clip(1) * CELL_SIZE, end - start)
        slack = abs(extent - size) / 2
        centre = uniform(-1, 1, 2) * slack
        if face is not None:
            jitter = uniform(-0.5, 0.5, 2) * (size - face_extent)
            face_centre = linear @ (face.mean(0) - image_size / 2)
            centre = (face_centre + jitter).clip(-slack, slack)
        shift = start + size / 2 - centre - linear @ (image_size / 2)

        # The random term varies the sharpness, as resizing methods do.
        level = math.floor(uniform(-0.15, 0.35) - math.log2(scale))
        right, bottom = (start + size).astype(int).tolist()
        return Tile(
            image_index,
            (*free_region[:2], right, bottom),
            np.column_stack((linear, shift)),
            min(max(level, 0), PYRAMID_LEVEL_COUNT - 1),
        )

    def _sample_scale(
        self, image_size: np.ndarray, face: np.ndarray | None
    ) -> float:
        """Return view pixels per image pixel; ``face`` is (2, 2) corners."""
        if random() < self.enlarge_prob:
            return sample_log_uniform(*_ENLARGEMENT_RANGE)
        reduction = min(self.long_side / image_size.max(), 1)
        if face is None or random() >= self.face_size_prob:
            return reduction * sample_log_uniform(*self.scale_range)
        face_size = math.sqrt((face[1] - face[0]).prod())
        scale = sample_log_uniform(*self.face_sizes) / max(face_size, 1)
        low, high = _FACE_SCALE_RANGE
        return min(max(scale, low * reduction), high)

    def _transform_labels(
        self, record: ImageRecord, tile: Tile
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the boxes, ignore flags and landmarks inside the tile."""
        linear, shift = tile.matrix[:, :2], tile.matrix[:, 2]
        start, end = np.reshape(tile.region, (2, 2))
        image_extents = record.boxes[:, 2:] - record.boxes[:, :2]
        centres = (record.boxes[:, :2] + image_extents / 2) @ linear.T + shift
        extents = transform_extents(image_extents, linear)
        low = np.maximum(centres - extents / 2, start)
        high = np.minimum(centres + extents / 2, end)
        visible_extents = (high - low).clip(0)
        visible = visible_extents.prod(1) / (extents.prod(1) + 1e-9)
        is_fragment = (visible < _FRAGMENT_FRACTION) & (
            extents[:, 0] > _FRAGMENT_WIDTH
        )
        kept = (visible > 0) & ~is_fragment
        determinant = linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]
        scale = math.sqrt(abs(determinant))
        min_side = self.min_side
        if linear[1, 1] < _MIN_UPRIGHT_COSINE * scale:
            min_side *= _ROTATED_MIN_SIDE_FACTOR
        ignored = (
            record.ignored
            | (visible < self.min_visible)
            | (visible_extents.min(1) <= min_side)
        )
        if scale >= _ENLARGEMENT_RANGE[0]:
            ignored |= image_extents[:, 0] < _MIN_ENLARGED_FACE
        landmarks = get_landmarks_or_nan(record)[kept] @ linear.T + shift
        if determinant < 0:
            landmarks = landmarks[:, MIRRORED]
        landmarks[((landmarks < start) | (landmarks > end)).any(2)] = np.nan
        boxes = np.hstack((low[kept], high[kept]))
        return boxes.astype('f4'), ignored[kept], landmarks.astype('f4')


def get_sampling_matrix(tile: Tile) -> np.ndarray:
    """Return the (2, 3) map from view pixels to the tile's pyramid level."""
    (a, b, x), (c, d, y) = tile.matrix.tolist()
    adjugate = [[d, -b, b * y - d * x], [-c, a, c * x - a * y]]
    return np.divide(adjugate, (a * d - b * c) * 2**tile.level)


def _sample_focus(source: ImageSource, image_index: int) -> np.ndarray | None:
    """Return the (2, 2) corners of a face, or of a proposal by its weight."""
    if proposals := getattr(source, 'proposals', None):
        return proposals[image_index].sample_box().reshape(2, 2)
    record = source.records[image_index]
    faces = record.boxes[~record.ignored].reshape(-1, 2, 2)
    return faces[np.random.randint(len(faces))] if len(faces) else None


def _expand_region(region: Region, margin: int) -> Region:
    left, top, right, bottom = region
    return left - margin, top - margin, right + margin, bottom + margin


def _split_remainder(free_region: Region, used_region: Region) -> list[Region]:
    """Split the L-shaped remainder in two, and drop narrow strips."""
    left, top, right, bottom = free_region
    x, y = used_region[2:]
    if right - x > bottom - y:
        parts = [(x, top, right, bottom), (left, y, x, bottom)]
    else:
        parts = [(left, y, right, bottom), (x, top, right, y)]
    return [
        r for r in parts if min(r[2] - r[0], r[3] - r[1]) >= _MIN_FREE_SIDE
    ]
