"""Distillation between two ``FaceDirectHeadModule`` heads on the same grid."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from mmfacedet.models.levels import flatten_levels

# Teacher scores up to this have no meaningful box or landmarks.
_MIN_GEOMETRY_SCORE = 0.05
# LandmarkLoss's default weight, which is also about the box loss's slope.
_GEOMETRY_WEIGHT = 5.0


def compute_distillation_losses(
    student: Sequence[Sequence[Tensor]],
    teacher: Sequence[Sequence[Tensor]],
    loss_weight: float = 1.0,
) -> dict[str, Tensor]:
    """Compare training-mode outputs at every prior, ignored faces included.

    The score term is the KL divergence from the teacher's probabilities. The
    geometry term is the mean absolute difference of the box's four values plus
    that of the landmarks, in face sizes and weighted by the teacher's score.
    Both are normalised as the head's own losses are: by the sum of the target
    scores, and times the batch size.
    """
    logits, boxes, landmarks = _flatten_outputs(student)
    target_logits, target_boxes, target_landmarks = _flatten_outputs(teacher)
    target_scores = target_logits.sigmoid()
    cross_entropy, entropy = (
        functional.binary_cross_entropy_with_logits(
            x, target_scores, reduction='sum'
        )
        for x in (logits, target_logits)
    )
    face_sizes = 2 * target_boxes[..., 2:].mean(2).exp()  # In strides.
    box_errors = (boxes - target_boxes).abs()
    errors = box_errors[..., :2].mean(2) / face_sizes
    errors = (errors + box_errors[..., 2:].mean(2)) / 2
    for actual, target in zip(landmarks, target_landmarks, strict=True):
        errors = errors + (actual - target).abs().mean(2) / face_sizes
    weights = functional.threshold(
        target_scores.amax(2), _MIN_GEOMETRY_SCORE, 0
    )
    scale = loss_weight * len(logits) / target_scores.sum().clamp(min=1)
    geometry = _GEOMETRY_WEIGHT * (errors * weights).sum()
    return dict(
        loss_distill_cls=scale * (cross_entropy - entropy),
        loss_distill_geometry=scale * geometry,
    )


def _flatten_outputs(
    outputs: Sequence[Sequence[Tensor]],
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Return (batch, priors, c) logits, raw boxes and, if any, landmarks.

    Only the highest class logit is kept, so the classes are not distilled.
    """
    scores, _, boxes, *landmarks = outputs
    return (
        flatten_levels(scores).amax(2, keepdim=True),
        torch.cat(tuple(boxes), 1).float(),
        list(map(flatten_levels, landmarks)),
    )
