"""Seeded faces and detections, with ties, doubles, strays and empty images."""

import numpy as np

from mmfacedet.formats.widerface_truth import ImageGroundTruth
from mmfacedet.structures.detections import Detections


def _make_scene(rng, index):
    """Each image with detections has the scores 0 and 9, as the set does."""
    origins = rng.integers(5, 40, (rng.integers(index == 0, 5), 2))
    faces = np.hstack([origins, origins + 20]).astype(float)
    boxes = np.vstack([faces, faces, [[70, 70, 90, 90]] * 2])
    boxes += rng.integers(-4, 5, boxes.shape)
    scores = rng.integers(0, 10, len(boxes)).astype(float)
    scores[-2:] = 0, 9
    return faces, Detections(boxes, scores)


def make_random_wider(seed, images):
    """The arguments of ``evaluate_widerface``."""
    rng, actual, ground_truth = np.random.default_rng(seed), {}, {}
    for index in range(images):
        faces, actual[f'e/{index:03}'] = _make_scene(rng, index)
        counted = rng.random((len(faces), 3)) < (0.7 if index else 1)
        ground_truth[f'e/{index:03}'] = ImageGroundTruth(faces, counted)
    return actual, ground_truth


def make_random_fddb(seed, images):
    """The arguments of ``evaluate_fddb``."""
    rng, actual, ground_truth = np.random.default_rng(seed), {}, {}
    for index in range(images):
        faces, actual[f'{index:03}'] = _make_scene(rng, index)
        circles = np.tile([11.0, 11, 0], (len(faces), 1))
        ground_truth[f'{index:03}'] = np.c_[circles, faces[:, :2] + 10]
    return actual, ground_truth, dict.fromkeys(actual, (100, 100))
