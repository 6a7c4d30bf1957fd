"""Non-maximum suppression and box voting, fast in dense scenes."""

import cv2
import numpy as np

from mmfacedet.structures.boxes import compute_ious
from mmfacedet.structures.detections import Detections

# Larger sets of boxes are split.
_MAX_UNSPLIT_COUNT = 400
# How far, in its own sizes, a box counts on the other side of a split.
_SPLIT_MARGIN = 2
_MIN_VOTE_IOU, _VOTE_BLOCK_SIZE = 0.55, 32


def apply_nms(boxes: np.ndarray, scores: np.ndarray, iou: float) -> np.ndarray:
    """Return the indices of kept (n, 4) corner boxes, by descending score.

    A large set is split in halves, each with the boxes near the boundary. The
    result differs from greedy NMS only for a long chain of overlaps across it.
    """
    order = np.argsort(-scores, kind='stable')
    boxes = boxes[order].astype(np.float64)
    boxes[:, 2:] -= boxes[:, :2]
    return order[_compute_keep_mask(boxes, iou)]


def _compute_keep_mask(boxes: np.ndarray, iou: float) -> np.ndarray:
    """Take sorted (n, 4) x, y, width, height; return an (n,) mask."""
    kept = np.zeros(len(boxes), bool)
    if len(boxes) > _MAX_UNSPLIT_COUNT:
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        axis = int(centres.std(0).argmax())
        offsets = centres[:, axis] - np.median(centres[:, axis])
        near = abs(offsets) <= _SPLIT_MARGIN * boxes[:, 2 + axis]
        if near.mean() < 0.3:
            for half_mask in (offsets < 0, offsets >= 0):
                part = half_mask | near
                kept[half_mask] = _compute_keep_mask(boxes[part], iou)[
                    half_mask[part]
                ]
            return kept
    ranks = np.arange(len(boxes), 0, -1, dtype=np.float32)
    indices = cv2.dnn.NMSBoxes(boxes, ranks, 0, iou)  # type: ignore[arg-type]
    kept[np.asarray(indices, int)] = True
    return kept


def vote_boxes(kept: np.ndarray, candidates: Detections) -> np.ndarray:
    """Average each of (n, 4) kept corners with the candidates on its face.

    This is box voting (Gidaris and Komodakis, 2015), with squared scores as
    the weights. A box that no candidate overlaps enough stays as it is.
    """
    boxes, voted = candidates.boxes, kept.copy()
    # Boxes that are close in y can overlap only a band of the candidates.
    order = np.argsort(kept[:, 1])
    for start in range(0, len(kept), _VOTE_BLOCK_SIZE):
        indices = order[start : start + _VOTE_BLOCK_SIZE]
        block = kept[indices]
        in_band = (boxes[:, 3] > block[0, 1]) & (
            boxes[:, 1] < block[:, 3].max()
        )
        is_voter = compute_ious(block, boxes[in_band]) >= _MIN_VOTE_IOU
        weights = is_voter * candidates.scores[in_band] ** 2
        rows = is_voter.any(1)
        weights = weights[rows] / weights[rows].sum(1, keepdims=True)
        voted[indices[rows]] = weights @ boxes[in_band]
    return voted
