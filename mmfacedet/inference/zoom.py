"""Zoom: coarse-to-fine inference that enlarges only around small faces.

1. An initial pass covers the whole image, downscaled to no less than half.
2. Refinement passes cover the cells around each proposal, which is a small
   detection of any score. A region grows while it has faces at its boundary.
3. Coarser passes find the faces too large for the initial pass or its tiles.
4. Large detections of middling score are scored again, in a mirrored crop.
   A cascade's second stage checks every detection instead.

Images are (h, w, 3) uint8 BGR, and detections are in the image's pixels.
"""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.backends.base import Backend, get_second_stage
from mmfacedet.inference.candidates import (
    check_candidates,
    get_candidate_score,
    suppress_and_clip,
)
from mmfacedet.inference.cell_grid import CellGrid, dilate_mask
from mmfacedet.inference.nms import vote_boxes
from mmfacedet.inference.single_scale import detect_single_scale
from mmfacedet.inference.windows import MAX_TILE_SIDE, detect_in_windows
from mmfacedet.media.letterbox import SIZE_DIVISOR
from mmfacedet.structures.detections import Detections, concatenate_detections

Size = Literal['zoom', 'original'] | int
MAX_SIDE = 4096
# Each coarser pass is smaller by this factor, and keeps faces from this size
# in its own pixels. Their product is less than a tile always holds whole.
_COARSE_FACTOR, _MIN_COARSE_FACE = 4, 24
# The fraction of a box that must lie in a larger face to be a part of it.
_MIN_PART_FRACTION = 0.5
# In units of ``max_face``: a face of up to the first size always yields a
# detection of at least the second.
_MAX_PROPOSED_FACE, _MIN_LARGE_PROPOSAL = 1.5, 0.4
# Multiplies the score of a box over ``max_face`` if a coarser pass follows.
_OVERSIZED_SCORE_SCALE = 0.85


class Refinement(NamedTuple):
    """One refinement pass.

    Attributes:
        scale: Input pixels per image pixel.
        max_proposal_size: Smaller detections, in image pixels, are proposals.
        min_proposal_score: Detections that score less are not.
        score_scale: Multiplies the pass's scores, since enlarged noise scores
            higher than its precision warrants.
    """

    scale: float
    max_proposal_size: float
    min_proposal_score: float
    score_scale: float = 1.0


@dataclass(frozen=True)
class Zoom:
    """The settings, chosen on held-out training images.

    Attributes:
        initial_long_side: The initial pass's longer side, if ``min_scale``
            allows. That pass never enlarges.
        min_scale: The initial pass's minimum scale.
        max_face: The largest face that a pass is relied on for, in its own
            pixels. Coarser passes continue until one could fill the input.
        refinements: The refinement passes, in order.
        growth_score: The score from which a face extends a refined region.
    """

    initial_long_side: int = 512
    min_scale: float = 0.5
    max_face: int = 256
    refinements: tuple[Refinement, ...] = (
        Refinement(1, 40, 0.05),
        Refinement(1.5, 16, 0.3, 0.9),
    )
    growth_score: float = 0.45

    def detect_faces(
        self, backend: Backend, image: np.ndarray, threshold: float
    ) -> Detections:
        """Return the detections from ``threshold`` on, by descending score."""
        candidates = self.find_candidates(
            backend, image, get_candidate_score(backend, threshold)
        )
        detections = check_candidates(backend, image, candidates, threshold)
        min_face = self.max_face / self.get_initial_scale(image)
        return _drop_face_parts(detections, min_face)

    def find_candidates(
        self, backend: Backend, image: np.ndarray, threshold: float
    ) -> Detections:
        """Run steps 1 to 3 and NMS, for a cascade with box voting."""
        height, width = image.shape[:2]
        whole_image = [(0, 0, width, height)]
        min_score = min(
            [threshold, *(r.min_proposal_score for r in self.refinements)]
        )
        initial_scale = self.get_initial_scale(image)
        detections = detect_in_windows(
            backend, image, whole_image, initial_scale, min_score
        )
        for refinement in self.refinements:
            if refinement.scale > initial_scale:
                detections = self._refine_proposals(
                    backend, image, detections, refinement, min_score
                )
        results, scale = [detections], initial_scale
        while self._needs_coarser_pass(image, detections, scale):
            results[-1] = _penalise_oversized(
                results[-1], scale, self.max_face
            )
            scale /= _COARSE_FACTOR
            detections = detect_in_windows(
                backend, image, whole_image, scale, min_score
            )
            input_sizes = detections.get_long_sides() * scale
            results.append(detections[input_sizes >= _MIN_COARSE_FACE])
        detections = concatenate_detections(results)
        kept = suppress_and_clip(detections, image, threshold, backend)
        if get_second_stage(backend):
            return replace(kept, boxes=vote_boxes(kept.boxes, detections))
        return kept

    def get_initial_scale(self, image: np.ndarray) -> float:
        scale = self.initial_long_side / max(image.shape[:2])
        return min(max(scale, self.min_scale), 1)

    def _needs_coarser_pass(
        self, image: np.ndarray, detections: Detections, scale: float
    ) -> bool:
        """Tell whether the pass at ``scale`` may have missed a large face."""
        short, long = (side * scale for side in sorted(image.shape[:2]))
        if long > MAX_TILE_SIDE or short > _MAX_PROPOSED_FACE * self.max_face:
            return True
        largest = detections.get_long_sides().max(initial=0) * scale
        return bool(
            short > self.max_face
            and largest > _MIN_LARGE_PROPOSAL * self.max_face
        )

    def _refine_proposals(
        self,
        backend: Backend,
        image: np.ndarray,
        detections: Detections,
        refinement: Refinement,
        threshold: float,
    ) -> Detections:
        """Replace the proposals by the refinement pass's detections."""
        scale, max_size, min_score, score_scale = refinement
        is_proposal = _get_small_mask(detections, max_size, min_score)
        if not is_proposal.any():
            return detections
        grid = CellGrid(image, SIZE_DIVISOR / scale)
        pending_mask = dilate_mask(
            grid.mark_centres(detections.boxes[is_proposal]), 1
        )
        unvisited_mask = np.ones_like(pending_mask)
        results, growth_radius = [detections[~is_proposal]], 2
        while True:
            windows = grid.cover_with_windows(pending_mask)
            unvisited_mask &= 1 - pending_mask
            refined = detect_in_windows(
                backend, image, windows, scale, threshold
            )
            refined = replace(refined, scores=refined.scores * score_scale)
            results.append(refined)
            is_seed = _get_small_mask(refined, max_size, self.growth_score)
            seed_mask = grid.mark_centres(refined.boxes[is_seed])
            seed_mask &= dilate_mask(unvisited_mask, 1)
            if not seed_mask.any():
                return concatenate_detections(results)
            dilated_mask = (
                dilate_mask(seed_mask, growth_radius) & unvisited_mask
            )
            # Two more cells take in the faces on earlier tile boundaries.
            pending_mask = dilate_mask(dilated_mask, 2)
            growth_radius *= 2


# A second stage cannot recover a face that was not proposed.
CASCADE_ZOOM = Zoom(initial_long_side=768)
# For the size 'original', where a missed face matters more than time.
FULL_RESOLUTION_ZOOM = Zoom(
    min_scale=1, refinements=(Refinement(2, 16, 0.1, 0.85),), growth_score=0.3
)


def select_zoom(backend: Backend) -> Zoom:
    """Return the settings of the size ``'zoom'``."""
    return CASCADE_ZOOM if get_second_stage(backend) else Zoom()


def _get_small_mask(
    detections: Detections, max_size: float, min_score: float
) -> np.ndarray:
    is_small = detections.get_long_sides() < max_size
    return is_small & (detections.scores >= min_score)


def _penalise_oversized(
    detections: Detections, scale: float, max_face: int
) -> Detections:
    """Lower the scores of boxes over ``max_face`` pixels at ``scale``."""
    scores = detections.scores.copy()
    is_oversized = detections.get_long_sides() * scale > max_face
    scores[is_oversized] *= _OVERSIZED_SCORE_SCALE
    return replace(detections, scores=scores)


def _drop_face_parts(detections: Detections, min_face: float) -> Detections:
    """Drop boxes inside a higher-scoring face of over ``min_face`` pixels.

    A pass that cannot see such a face whole may detect its eye or ear.
    """
    kept = np.ones(len(detections), bool)
    low, high = detections.boxes[:, :2], detections.boxes[:, 2:]
    min_intersections = _MIN_PART_FRACTION * (high - low).prod(1)
    for index in np.flatnonzero(detections.get_long_sides() > min_face):
        if kept[index]:
            sides = np.minimum(high, high[index]) - np.maximum(low, low[index])
            is_part = sides.clip(0).prod(1) >= min_intersections
            kept[index + 1 :] &= ~is_part[index + 1 :]
    return detections[kept]


def check_size(size: Size) -> Size:
    if size in ('zoom', 'original'):
        return size
    if isinstance(size, Integral) and SIZE_DIVISOR <= int(size) <= MAX_SIDE:
        return int(size)
    raise InputError(
        f'size is zoom, original or a longer side from {SIZE_DIVISOR} to '
        f'{MAX_SIDE} pixels, not {size!r}'
    )


def detect_faces(
    backend: Backend, image: np.ndarray, threshold: float, size: Size = 'zoom'
) -> Detections:
    """Return the detections in (h, w, 3) uint8 BGR, by descending score."""
    if isinstance(size, int):
        return detect_single_scale(backend, image, threshold, size)
    zoom = FULL_RESOLUTION_ZOOM if size == 'original' else select_zoom(backend)
    return zoom.detect_faces(backend, image, threshold)
