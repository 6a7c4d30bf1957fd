import math

import pytest
import torch

from mmfacedet.models.losses.distillation_loss import (
    compute_distillation_losses,
)


def make_outputs(scores, x_offset=0.0, landmark_offset=0.0):
    """Return one level of two priors, whose boxes are 4 strides wide."""
    logits = torch.tensor(scores).logit().view(1, 1, 1, 2)
    boxes = torch.tensor([x_offset, 0, math.log(2), math.log(2)]).repeat(
        1, 2, 1
    )
    landmarks = torch.full((1, 10, 1, 2), landmark_offset)
    return [logits], [], [boxes], [landmarks]


def test_distillation_losses_are_zero_for_equal_outputs():
    outputs = make_outputs([0.9, 0.2], 1, 1.0)
    losses = compute_distillation_losses(outputs, outputs)
    assert [loss.item() for loss in losses.values()] == [0, 0]


def test_distillation_losses_match_a_worked_example():
    teacher = make_outputs([0.8, 0.01])
    student = make_outputs([0.5, 0.01], x_offset=2, landmark_offset=1.0)
    losses = compute_distillation_losses(student, teacher, loss_weight=2)
    divergence = 0.8 * math.log(0.8 / 0.5) + 0.2 * math.log(0.2 / 0.5)
    assert losses['loss_distill_cls'].item() == pytest.approx(
        2 * divergence, 1e-4
    )
    # Only the first prior has a face: 2 / 4 in one of four box values, and
    # 1 / 4 in every landmark coordinate.
    expected = 2 * 5 * 0.8 * (0.5 / 4 + 0.25)
    assert losses['loss_distill_geometry'].item() == pytest.approx(expected)
