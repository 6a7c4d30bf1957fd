"""Samples each area of a video once, to prevent multi-frame reconstruction.

A cell grid that moves relative to a face measures other sums of its pixels in
every frame, and least squares recovers the face from enough of them. Here a
track's cells are measured in its first frame only. Later frames adapt them to
the lighting with pixels that stay visible anyway.
"""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from mmfacedet.inference.anonymise.areas import (
    Area,
    compute_overlaps,
    get_window,
)
from mmfacedet.inference.anonymise.frame_record import NO_TRACK

# Frames for which the cells of an area that has disappeared can be reused.
_MAX_AGE = 300
# An area without a known track id reuses the cells of one with this IoU.
_MIN_IOU = 0.2
# Where the surroundings are sampled along each axis; the area spans 0 to 1.
_SAMPLE_POSITIONS = np.linspace(-0.3, 1.3, 32)
_SAMPLE_SIGMA = 0.3
# The weight of the first frame's mean, which applies if no sample is visible.
_PRIOR_WEIGHT = 1e-3
# The weight of the current frame's surroundings, against flicker.
_UPDATE_RATE = 0.3
# A track id, or else the frame index and the row in which an area appeared.
_Key = int | tuple[int, int]


@dataclass
class _PlaneCells:
    """(rows, columns, channels) float32 values of one area in one plane."""

    first_cells: np.ndarray
    first_surroundings: np.ndarray
    surroundings: np.ndarray


@dataclass
class HeldCells:
    """One area's cells, by plane index, and its latest position."""

    box: np.ndarray
    frame_index: int
    planes: dict[int, _PlaneCells] = field(default_factory=dict)
    is_visible: np.ndarray = field(init=False)
    points: np.ndarray = field(init=False)

    def locate_samples(self, is_redacted: np.ndarray) -> None:
        """Choose the sample points, given the frame's (h, w) mask."""
        size = np.array(is_redacted.shape[::-1])
        points = self.box[:2] + _SAMPLE_POSITIONS[:, None] * (
            self.box[2:] - self.box[:2]
        )
        is_inside = (points >= 0) & (points < size)
        points = points.clip(0, size - 1).astype(int)
        self.is_visible = (
            is_inside[:, 1:]
            & is_inside[:, 0]
            & ~is_redacted[points[:, 1:], points[:, 0]]
        )
        self.points = (points + 0.5) / size  # (32, 2) fractions x, y

    def store_cells(
        self, plane_index: int, pixels: np.ndarray, cells: np.ndarray
    ) -> None:
        surroundings = self._measure_surroundings(pixels, cells)
        self.planes[plane_index] = _PlaneCells(
            cells, surroundings, surroundings
        )

    def adapt_cells(self, plane_index: int, pixels: np.ndarray) -> np.ndarray:
        """Return the stored cells, shifted as their surroundings have."""
        held = self.planes[plane_index]
        current = self._measure_surroundings(pixels, held.first_cells)
        held.surroundings = held.surroundings + _UPDATE_RATE * (
            current - held.surroundings
        )
        return held.first_cells + held.surroundings - held.first_surroundings

    def _measure_surroundings(
        self, pixels: np.ndarray, cells: np.ndarray
    ) -> np.ndarray:
        """Return a Gaussian mean of the visible samples for each cell."""
        indices = (self.points * pixels.shape[1::-1]).astype(int)
        samples = np.atleast_3d(pixels[indices[:, 1:], indices[:, 0]])
        rows, columns = map(_compute_sample_weights, cells.shape[:2])
        sums = (
            rows @ (samples.transpose(2, 0, 1) * self.is_visible) @ columns.T
        )
        weights = rows @ self.is_visible @ columns.T
        prior = _PRIOR_WEIGHT * cells.mean((0, 1))
        return (sums.transpose(1, 2, 0) + prior) / (
            weights[..., None] + _PRIOR_WEIGHT
        )


class CellCache:
    """The held cells of the areas in the recent frames of one sequence."""

    def __init__(self) -> None:
        self._frame_index = 0
        self._held: dict[_Key, HeldCells] = {}

    def match_areas(
        self, areas: list[Area], shape: tuple[int, ...]
    ) -> list[HeldCells]:
        """Advance by a frame of (height, width); return each area's cells."""
        self._frame_index += 1
        self._held = {
            key: held
            for key, held in self._held.items()
            if self._frame_index - held.frame_index <= _MAX_AGE
        }
        keys = list(self._held)
        known_boxes = np.array([held.box for held in self._held.values()])
        is_redacted = np.zeros(shape[:2], bool)
        matches = []
        for index, area in enumerate(areas):
            box = area.get_outer_box()
            # The padding covers subsampled chroma.
            if window := get_window(box + np.r_[-2, -2, 2, 2], shape):
                is_redacted[window] = True
            key: _Key = area.track_id
            held = self._held.get(key)
            if held is None and keys:
                ious = compute_overlaps(box, known_boxes)[0]
                if ious.max() >= _MIN_IOU:
                    held = self._held[keys[ious.argmax()]]
                    if key == NO_TRACK:
                        key = keys[ious.argmax()]
            planes = (
                {i: replace(p) for i, p in held.planes.items()} if held else {}
            )
            matches.append(HeldCells(box, self._frame_index, planes))
            if key == NO_TRACK:
                key = self._frame_index, index
            self._held[key] = matches[-1]
        for held in matches:
            held.locate_samples(is_redacted)
        return matches


@functools.cache
def _compute_sample_weights(cell_count: int) -> np.ndarray:
    """Return (cell_count, 32) weights along one axis."""
    centres = (np.arange(cell_count)[:, None] + 0.5) / cell_count
    return np.exp(-0.5 * ((_SAMPLE_POSITIONS - centres) / _SAMPLE_SIGMA) ** 2)
