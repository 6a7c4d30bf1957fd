"""Zoom for video: the previous frame's faces select the regions to refine.

Only a keyframe gets a full detection. The frames between get a coarse pass,
which finds the large faces, and one refinement pass around each smaller face
of the previous frame or of the coarse pass. So a face that is too small for
the coarse pass is first found in the next keyframe.

Images are (h, w, 3) uint8 BGR, and detections are in the image's pixels.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mmfacedet.inference.backends.base import Backend, get_second_stage
from mmfacedet.inference.candidates import (
    check_candidates,
    get_candidate_score,
    suppress_and_clip,
)
from mmfacedet.inference.cell_grid import CellGrid
from mmfacedet.inference.tracking.camera import CameraMotion, split_boxes
from mmfacedet.inference.windows import detect_in_windows
from mmfacedet.inference.zoom import Refinement, Size, Zoom, detect_faces
from mmfacedet.media.letterbox import SIZE_DIVISOR
from mmfacedet.structures.detections import Detections, concatenate_detections

KEYFRAME_INTERVAL = 0.25  # seconds
_COARSE_SIDE = 256
# In input pixels: the least face that the coarse pass is relied on for, the
# largest that is refined, and the least context around a refined one's centre.
_MIN_COARSE_FACE, _MAX_REFINED_FACE, _MIN_WINDOW_RADIUS = 32, 48, 24
# A detection with this score is always refined in the next frame.
_MAX_PROPOSAL_SCORE = 0.2
# A proposal that a finer scale finds with this score needs no window.
_MIN_SETTLED_SCORE = 0.7
# A face stays a proposal for this many frames without a detection.
_MAX_MISSED_FRAMES = 2

Rescorer = Callable[[Backend, np.ndarray, Detections], Detections]


class VideoZoom:
    """Detects in the frames of one video, which must come in order.

    Args:
        threshold: The lowest score to return.
        sizes: As for ``detect_faces``. Keyframes use them in turn, and the
            first of a scene uses all. A number means one pass on every frame.
        keyframe_interval: In seconds; 0 gives each frame a full detection.
        rescore_new: Changes the scores of the detections that were not
            proposed by the previous frame.
        proposal_score: The lowest score that the caller accepts for a new
            face; by default ``threshold``.
        coarse_side: The longer side of the coarse pass, in input pixels.
    """

    def __init__(
        self,
        backend: Backend,
        threshold: float,
        sizes: Sequence[Size] = ('zoom',),
        keyframe_interval: float = KEYFRAME_INTERVAL,
        rescore_new: Rescorer | None = None,
        proposal_score: float | None = None,
        coarse_side: int = _COARSE_SIDE,
    ) -> None:
        self._backend, self._threshold = backend, threshold
        self._min_score = min(
            threshold, get_candidate_score(backend, threshold)
        )
        self._proposal_score = min(
            proposal_score or threshold, _MAX_PROPOSAL_SCORE
        )
        self._interval, self._rescore_new = keyframe_interval, rescore_new
        self._coarse_side = coarse_side
        self._sizes = list(sizes)
        self._size_cycle = itertools.cycle(self._sizes)
        self._shape: tuple[int, ...] = ()
        self._keyframe_time = -math.inf
        self._proposals = np.empty((0, 4))
        self._missed_counts = np.empty(0, int)

    def detect_faces(
        self, image: np.ndarray, time: float, motion: CameraMotion
    ) -> list[Detections]:
        """Take the next frame, its time in seconds and the camera's motion.

        Returns:
            One list of detections, by descending score, or one for each of
            ``sizes``.
        """
        if motion.is_scene_change or image.shape != self._shape:
            self._shape, self._keyframe_time = image.shape, -math.inf
            self._proposals = np.empty((0, 4))
            self._missed_counts = np.empty(0, int)
        self._proposals = motion.move_boxes(self._proposals)
        if isinstance(self._sizes[0], int):
            passes = [self._detect_at_size(image, self._sizes[0])]
        elif sizes := self._select_keyframe_sizes(image, time):
            passes = [self._detect_at_size(image, size) for size in sizes]
            passes[0] = self._add_missed(image, passes[0])
        else:
            passes = [self._detect_between_keyframes(image)]
        passes = [self._rescore_new_faces(image, part) for part in passes]
        self._update_proposals(concatenate_detections(passes))
        return [part[part.scores >= self._threshold] for part in passes]

    def _select_keyframe_sizes(
        self, image: np.ndarray, time: float
    ) -> list[Size]:
        """Return the sizes of the full passes; none between keyframes."""
        elapsed = time - self._keyframe_time
        # The coarse pass would save little on a small frame.
        is_small = max(image.shape[:2]) <= Zoom.initial_long_side
        if elapsed < self._interval - 1e-3 and not is_small:
            return []
        self._keyframe_time = time
        if elapsed >= 2 * self._interval:
            return self._sizes
        return [next(self._size_cycle)]

    def _detect_at_size(self, image: np.ndarray, size: Size) -> Detections:
        return detect_faces(self._backend, image, self._min_score, size)

    def _add_missed(
        self, image: np.ndarray, detections: Detections
    ) -> Detections:
        """Refine around the proposals that a full detection has missed."""
        parts = self._refine_proposals(image, self._proposals, detections)
        if not parts:
            return detections
        refined = self._merge_and_rescore(image, parts)
        return self._suppress_overlaps(image, [detections, refined])

    def _detect_between_keyframes(self, image: np.ndarray) -> Detections:
        height, width = image.shape[:2]
        scale = self._coarse_side / max(height, width)
        coarse = detect_in_windows(
            self._backend,
            image,
            [(0, 0, width, height)],
            scale,
            self._min_score,
        )
        coarse = self._suppress_overlaps(image, [coarse])
        is_large = coarse.get_long_sides() * scale >= _MIN_COARSE_FACE
        is_new = (coarse.scores >= self._proposal_score) & ~_find_near(
            coarse.boxes, self._proposals
        )
        proposals = np.vstack(
            (self._proposals, coarse.boxes[is_new & ~is_large])
        )
        large = coarse[is_large]
        parts = self._refine_proposals(image, proposals, large)
        return self._merge_and_rescore(image, [large, *parts])

    def _refine_proposals(
        self, image: np.ndarray, proposals: np.ndarray, known: Detections
    ) -> list[Detections]:
        """Detect around each of (n, 4) corners at a scale that suits it.

        Those that are ``known``, or that a finer scale finds, are skipped.
        """
        sides = split_boxes(proposals)[1].max(1)
        is_pending = ~_find_near(proposals, known.boxes)
        parts = []
        for level in _list_levels(image):
            is_selected = is_pending & (sides < level.max_proposal_size)
            if is_selected.any():
                part = self._detect_around(
                    image, proposals[is_selected], level
                )
                part = self._suppress_overlaps(image, [part])
                parts.append(part)
                settled_boxes = part.boxes[part.scores >= _MIN_SETTLED_SCORE]
                is_pending &= ~is_selected & ~_find_near(
                    proposals, settled_boxes
                )
        return parts

    def _merge_and_rescore(
        self, image: np.ndarray, parts: list[Detections]
    ) -> Detections:
        detections = self._suppress_overlaps(image, parts)
        # A second stage often accepts a face that the first one scores low.
        is_weak = detections.scores < (
            0 if get_second_stage(self._backend) else self._proposal_score
        )
        rescored = check_candidates(
            self._backend, image, detections[~is_weak], self._min_score
        )
        return self._suppress_overlaps(image, [rescored, detections[is_weak]])

    def _detect_around(
        self, image: np.ndarray, proposals: np.ndarray, level: Refinement
    ) -> Detections:
        grid = CellGrid(image, SIZE_DIVISOR / level.scale)
        centres, sides = split_boxes(proposals)
        radii = sides.max(1).clip(_MIN_WINDOW_RADIUS / level.scale)
        mask = np.zeros(grid.cell_counts[::-1], np.uint8)
        for centre, radius in zip(centres, radii, strict=True):
            corners = np.add.outer(
                (-radius, radius), (centre.real, centre.imag)
            )
            cells = (corners / grid.cell_size).clip(0, grid.cell_counts - 1)
            left, top, right, bottom = cells.astype(int).ravel()
            mask[top : bottom + 1, left : right + 1] = 1
        windows = grid.cover_with_windows(mask)
        detections = detect_in_windows(
            self._backend, image, windows, level.scale, self._min_score
        )
        scores = detections.scores * level.score_scale
        return replace(detections, scores=scores)

    def _suppress_overlaps(
        self, image: np.ndarray, parts: list[Detections]
    ) -> Detections:
        detections = concatenate_detections(parts)
        return suppress_and_clip(
            detections, image, self._min_score, self._backend
        )

    def _rescore_new_faces(
        self, image: np.ndarray, detections: Detections
    ) -> Detections:
        if self._rescore_new is None:
            return detections
        is_new = ~_find_near(detections.boxes, self._proposals)
        is_new &= detections.scores >= self._proposal_score
        scores = detections.scores.copy()
        scores[is_new] = self._rescore_new(
            self._backend, image, detections[is_new]
        ).scores
        order = np.argsort(-scores, kind='stable')
        return replace(detections, scores=scores)[order]

    def _update_proposals(self, detections: Detections) -> None:
        previous, boxes = self._proposals, detections.boxes
        boxes = boxes[detections.scores >= self._proposal_score]
        is_kept = ~_find_near(previous, boxes) & (
            self._missed_counts < _MAX_MISSED_FRAMES
        )
        self._proposals = np.vstack((boxes, previous[is_kept]))
        self._missed_counts = np.concatenate(
            (np.zeros(len(boxes), int), self._missed_counts[is_kept] + 1)
        )


def _list_levels(image: np.ndarray) -> list[Refinement]:
    """Return zoom's scales and three coarser ones, the finest first."""
    zoom = Zoom()
    scale = zoom.get_initial_scale(image)
    return [
        level for level in zoom.refinements[::-1] if level.scale > scale
    ] + [
        Refinement(coarser, _MAX_REFINED_FACE / coarser, 0)
        for coarser in (scale, scale / 2, scale / 4, scale / 8)
    ]


def _find_near(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return which of (n, 4) corners have a similar box in (m, 4) corners."""
    centres, sides = split_boxes(boxes)
    other_centres, other_sides = split_boxes(others)
    sizes, other_sizes = sides.max(1)[:, None], other_sides.max(1)
    min_sizes = np.minimum(sizes, other_sizes)
    is_near = abs(centres[:, None] - other_centres) < min_sizes / 2
    return (is_near & (np.maximum(sizes, other_sizes) < 2 * min_sizes)).any(1)
