"""Applies a cascade's second stage to the first stage's detections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mmfacedet.media.crops import compute_context_sides, extract_crop
from mmfacedet.structures.boxes import transform_extents
from mmfacedet.structures.detections import Detections

# A detection of the first stage is a proposal from this score.
MIN_PROPOSAL_SCORE = 0.025
# The second stage's share in the mean of the logits, and in that of the boxes.
_SCORE_WEIGHT, _BOX_WEIGHT = 0.55, 0.5
# Beyond this roll, in radians, a likely face is checked again, upright. The
# first stage scores such faces low, so its score has a lower limit.
_MAX_UPRIGHT_ROLL, _MIN_TURNED_SCORE, _MIN_TURNED_PRIOR = 0.6, 0.15, 0.25
_BATCH_SIZE = 32
_EPSILON = 1e-6


@dataclass(frozen=True)
class SecondStage:
    """A ``CropNetwork`` on any back end.

    Attributes:
        run_network: Maps (n, side, side, 3) uint8 BGR crops to (n, 4) corners,
            (n,) scores and (n, 5, 2) landmarks. Lengths are in crop sides,
            from the crop's centre.
        crop_side: In pixels.
    """

    run_network: Callable[[np.ndarray], Sequence[np.ndarray]]
    crop_side: int

    def refine_proposals(
        self, image: np.ndarray, proposals: Detections
    ) -> Detections:
        """Return new scores, boxes and landmarks, in the same order.

        Args:
            image: (h, w, 3) uint8 BGR.
            proposals: In the image's pixels, like the result. Its boxes are
                not clipped, and two may now be on one face.
        """
        if not len(proposals):
            return proposals
        rolls = np.zeros(len(proposals), np.float32)
        boxes, scores, landmarks = self._run_on_crops(
            image, proposals.boxes, rolls
        )
        first_scores = proposals.scores.copy()
        rolls = _estimate_rolls(landmarks)
        is_turned = (abs(rolls) > _MAX_UPRIGHT_ROLL) & (
            scores >= _MIN_TURNED_SCORE
        )
        if is_turned.any():
            boxes[is_turned], scores[is_turned], landmarks[is_turned] = (
                self._run_on_crops(image, boxes[is_turned], rolls[is_turned])
            )
            first_scores[is_turned] = first_scores[is_turned].clip(
                _MIN_TURNED_PRIOR
            )
        logits = _blend(
            _compute_logits(first_scores),
            _compute_logits(scores),
            _SCORE_WEIGHT,
        )
        return replace(
            proposals,
            boxes=_blend(proposals.boxes, boxes, _BOX_WEIGHT),
            scores=1 / (1 + np.exp(-logits)),
            landmarks=landmarks,
        )

    def _run_on_crops(
        self, image: np.ndarray, boxes: np.ndarray, rolls: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the network's outputs around (n, 4) corners, in pixels.

        Args:
            rolls: (n,) clockwise angles in radians, which the crops undo.
        """
        centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
        cos, sin = compute_context_sides(boxes) * (
            np.cos(rolls),
            np.sin(rolls),
        )
        # (n, 2, 2), from crop sides to image pixels.
        linears = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
        side, batches = self.crop_side, []
        for start in range(0, len(boxes), _BATCH_SIZE):
            crops = [
                extract_crop(image, centres[i, 0], linears[i] / side, side)
                for i in range(len(boxes))[start : start + _BATCH_SIZE]
            ]
            batches.append(self.run_network(np.stack(crops)))
        corners, scores, landmarks = map(
            np.concatenate, zip(*batches, strict=True)
        )
        low, high = corners[:, None, :2], corners[:, None, 2:]
        transposed = linears.swapaxes(1, 2)
        middles = (low + high) / 2 @ transposed + centres
        halves = transform_extents(high - low, linears) / 2
        boxes = np.concatenate((middles - halves, middles + halves), 2)[:, 0]
        return boxes, scores, landmarks @ transposed + centres


def _estimate_rolls(landmarks: np.ndarray) -> np.ndarray:
    """Return the (n,) clockwise angles in radians of (n, 5, 2) landmarks."""
    # From the eyes to the mouth, since the eyes coincide in a profile.
    x, y = (landmarks[:, 3:].sum(1) - landmarks[:, :2].sum(1)).T
    return np.arctan2(-x, y)


def _compute_logits(scores: np.ndarray) -> np.ndarray:
    scores = scores.clip(_EPSILON, 1 - _EPSILON)
    return np.log(scores / (1 - scores))


def _blend(first: np.ndarray, second: np.ndarray, weight: float) -> np.ndarray:
    return first + weight * (second - first)
