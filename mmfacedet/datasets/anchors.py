"""Fits anchor sizes to faces by k-means (4AC-YOLOv5, section 3.1).

Faces and anchors are (n, 2) arrays of width and height in input pixels.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from mmfacedet.errors import InputError

RESTARTS = 5
ITERATIONS = 100
# YOLOv5's recipe trains on no face with a side this short, in input pixels.
MIN_SIDE = 2


class AnchorQuality(NamedTuple):
    """How well anchors suit faces; both figures are fractions.

    Attributes:
        mean_iou: The mean over faces of the best IoU with a concentric anchor.
        matched: The fraction of faces within the ratio limit of an anchor.
            MMYOLO's own head never trains on the others.
    """

    mean_iou: float
    matched: float


def compute_face_sizes(images: Iterable[dict], long_side: float) -> np.ndarray:
    """Measure the faces that training uses.

    Args:
        images: What an mmdet data set's ``get_data_info`` gives for each.
        long_side: An image's longer side in input pixels.
    """
    sizes = [np.empty((0, 2))]
    for image in images:
        boxes = np.reshape(
            [f['bbox'] for f in image['instances'] if not f['ignore_flag']],
            (-1, 4),
        )
        scale = long_side / max(image['width'], image['height'])
        sizes.append((boxes[:, 2:] - boxes[:, :2]) * scale)
    faces = np.concatenate(sizes)
    return faces[faces.min(axis=1) > MIN_SIDE]


def fit_anchors(sizes: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Return ``count`` anchors to a tenth of a pixel, smallest area first.

    The paper names no distance. Clustering logarithms makes it relative, so
    that a few large faces do not draw the anchors away from the many small
    ones. The restart with the best mean IoU wins.
    """
    sizes = np.asarray(sizes, dtype=np.float64)
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError('Face sizes must be positive and finite.')
    distinct = len(np.unique(sizes, axis=0))
    if not 0 < count <= distinct:
        raise InputError(
            f'Cannot fit {count} anchors to {distinct} distinct face sizes.'
        )
    rng = np.random.default_rng(seed)
    logs = np.log(sizes)
    fits = [
        np.exp(kmeans2(logs, count, ITERATIONS, minit='++', seed=rng)[0])
        for _ in range(RESTARTS)
    ]
    best = max(fits, key=lambda fit: _compute_mean_best_iou(sizes, fit)).round(
        1
    )
    return best[best.prod(axis=1).argsort()]


def evaluate_anchors(
    sizes: np.ndarray, anchors: np.ndarray, max_ratio: float = 4.0
) -> AnchorQuality:
    """Rate anchors on at least one face.

    Args:
        max_ratio: A face matches an anchor if both sides differ from the
            anchor's by less than this factor: MMYOLO's ``prior_match_thr``.
    """
    ratios = sizes[:, None] / anchors  # (faces, anchors, 2)
    closest = np.maximum(ratios, 1 / ratios).max(axis=2).min(axis=1)
    return AnchorQuality(
        _compute_mean_best_iou(sizes, anchors),
        float((closest < max_ratio).mean()),
    )


def _compute_mean_best_iou(sizes: np.ndarray, anchors: np.ndarray) -> float:
    overlap = np.minimum(sizes[:, None], anchors).prod(axis=2)
    union = sizes.prod(axis=1)[:, None] + anchors.prod(axis=1) - overlap
    return float((overlap / union).max(axis=1).mean())
