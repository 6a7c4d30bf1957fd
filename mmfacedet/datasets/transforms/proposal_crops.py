"""Cuts the training crops of a cascade's second stage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from mmengine.dataset import COLLATE_FUNCTIONS
from mmyolo.registry import TRANSFORMS
from numpy.random import normal, random

from mmfacedet.datasets.proposals import MATCH_IOU
from mmfacedet.datasets.transforms.random_geometry import (
    sample_linear_map,
    sample_log_uniform,
)
from mmfacedet.media.crops import compute_context_sides, extract_crop
from mmfacedet.structures.boxes import compute_ious, transform_extents
from mmfacedet.structures.landmarks import LANDMARKS, MIRRORED
from mmfacedet.structures.records import ImageRecord, get_landmarks_or_nan

# The range of a reduced proposal's size, in pixels, and of an enlargement.
_REDUCED_SIZES, _ENLARGEMENTS = (7, 40), (1.5, 6)
# A smaller face, in pixels, is recognised by the upright body below it.
_MIN_ROTATED_SIZE = 14


@TRANSFORMS.register_module()
@dataclass
class ProposalCrops:
    """Samples an image's proposals by weight, and crops around each.

    It is the whole pipeline of a ``ProposalMixtureDataset``, and its output
    goes to ``crop_collate``.

    Attributes:
        crop_side: The ``CropNetwork``'s.
        crops_per_image: The number of crops from each decoded image.
        jitter: The deviation of a proposal's centre, in its sizes, and of the
            logarithm of its size. A third of the crops get twice this.
        reduce_prob: The probability of a crop as from a reduced image, in
            which the proposal has 7 to 40 pixels.
        enlarge_prob: That of one as from an image enlarged up to 6 times.
        rotate_prob: That of a quarter turn, half of which are tilted too.
        tilt_prob: That of up to 45 degrees either way, otherwise.
    """

    crop_side: int = 80
    crops_per_image: int = 4
    jitter: float = 0.05
    reduce_prob: float = 0.25
    enlarge_prob: float = 0.08
    rotate_prob: float = 0.15
    tilt_prob: float = 0.12

    def __call__(self, results: dict) -> dict:
        dataset, index = results['dataset'], results['img_id']
        image, record = dataset.images[index], dataset.records[index]
        proposals = dataset.proposals[index]
        samples = [
            self.sample_crop(
                image, record, proposals.probabilities, proposals.sample_box()
            )
            for _ in range(self.crops_per_image)
        ]
        return {key: [s[key] for s in samples] for key in samples[0]}

    def sample_crop(
        self,
        image: np.ndarray,
        record: ImageRecord,
        probabilities: np.ndarray,
        box: np.ndarray,
    ) -> dict:
        """Return ``inputs`` and the targets of ``CropNetwork.loss``."""
        deviation = self.jitter * (2 if random() < 1 / 3 else 1)
        extent = np.maximum(box[2:] - box[:2], 1)
        centre = (box[:2] + box[2:]) / 2 + extent * normal(0, deviation, 2)
        extent = extent * math.exp(normal(0, deviation))
        box = np.append(centre - extent / 2, centre + extent / 2)
        size = math.sqrt(extent.prod())
        scale = self._sample_scale(size)
        context_side = compute_context_sides(box[None], scale)[0]
        turn_prob = self.rotate_prob * (size * scale >= _MIN_ROTATED_SIZE)
        # From offsets in crop sides to offsets in image pixels.
        linear, _ = sample_linear_map(
            context_side, turn_prob, self.tilt_prob, flip_prob=0.5
        )
        side = self.crop_side
        if scale < 1:
            side = min(round(context_side * scale), side)
        crop = extract_crop(image, centre, linear / side, side)
        return dict(
            inputs=cv2.resize(crop, (self.crop_side,) * 2),
            **_compute_targets(
                record, probabilities, box, np.linalg.inv(linear)
            ),
        )

    def _sample_scale(self, size: float) -> float:
        """Return the simulated resizing of the image."""
        draw = random()
        if draw < self.reduce_prob:
            return min(sample_log_uniform(*_REDUCED_SIZES) / size, 1)
        if draw < self.reduce_prob + self.enlarge_prob:
            return sample_log_uniform(*_ENLARGEMENTS)
        return 1


def _compute_targets(
    record: ImageRecord,
    probabilities: np.ndarray,
    box: np.ndarray,
    linear: np.ndarray,
) -> dict:
    """Map the face that ``box`` matches, about its centre, by ``linear``."""
    gt_box = np.full(4, np.nan, np.float32)
    landmarks = np.full((LANDMARKS, 2), np.nan, np.float32)
    ious = compute_ious(box[None], record.boxes)[0]
    is_matched = ious.max(initial=0) >= MATCH_IOU
    probability = np.float32(probabilities[ious.argmax()] if is_matched else 0)
    if probability > 0:
        origin = (box[:2] + box[2:]) / 2
        corners = record.boxes[ious.argmax()].reshape(2, 2)
        centre = linear @ (corners.mean(0) - origin)
        extent = transform_extents(corners[1] - corners[0], linear)
        gt_box[:] = np.append(centre - extent / 2, centre + extent / 2)
        points = get_landmarks_or_nan(record)[ious.argmax()]
        landmarks[:] = (points - origin) @ linear.T
        if np.linalg.det(linear) < 0:
            landmarks = landmarks[list(MIRRORED)]
    return dict(boxes=gt_box, landmarks=landmarks, probabilities=probability)


@COLLATE_FUNCTIONS.register_module()
def crop_collate(batch: Sequence[dict]) -> dict:
    """Stack the crops of all images, interleaved.

    Returns:
        ``inputs``, (n, 3, side, side) uint8 and channels-last, and
        ``data_samples`` with the targets of ``CropNetwork.loss``.
    """
    # BatchDegrade changes runs of neighbours, which should not be one image's.
    tensors = {
        key: torch.from_numpy(np.stack([s[key] for s in batch], 1)).flatten(
            0, 1
        )
        for key in batch[0]
    }
    inputs = tensors.pop('inputs').permute(0, 3, 1, 2)
    return dict(inputs=inputs, data_samples=tensors)
