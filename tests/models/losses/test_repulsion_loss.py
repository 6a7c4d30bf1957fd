import math

import pytest
import torch

from mmfacedet.models import RepulsionLoss
from mmfacedet.models.losses.repulsion_loss import compute_smooth_ln

FACES = torch.tensor([[0.0, 0, 10, 10], [10, 0, 20, 10]])
# The first strays 4 px onto the second face; the second is perfect.
PRED = torch.tensor([[4.0, 0, 14, 10], [10, 0, 20, 10]])
BOTH, SAME_IMAGE = torch.tensor([0, 1]), torch.tensor([0, 0])


def test_smooth_ln_turns_linear_and_stays_finite():
    values = compute_smooth_ln(torch.tensor([0, 0.25, 0.75, 1]), 0.5)
    expected = [0, -math.log(0.75), 0.5 + math.log(2), 1 + math.log(2)]
    assert values.tolist() == pytest.approx(expected)


def test_loss_terms_match_worked_example(device):
    inputs = [t.to(device) for t in (PRED, BOTH, FACES, SAME_IMAGE)]
    rep_gt = RepulsionLoss(gt_weight=1, box_weight=0)(*inputs)
    rep_box = RepulsionLoss(gt_weight=0, box_weight=1)(*inputs)
    assert rep_gt.item() == pytest.approx(-math.log(1 - 0.4) / 2)
    assert rep_box.item() == pytest.approx(-math.log(1 - 40 / 160))


def test_loss_repels_only_from_most_overlapped_face():
    faces = torch.cat((FACES, torch.tensor([[4.0, 7, 14, 17]])))
    loss = RepulsionLoss(1, 0)(PRED[:1], BOTH[:1], faces, BOTH.new_zeros(3))
    assert loss.item() == pytest.approx(-math.log(1 - 0.4))


def test_loss_excludes_other_images_and_assigned_face():
    assert RepulsionLoss()(PRED, BOTH, FACES, BOTH) == 0
    assert RepulsionLoss()(PRED, SAME_IMAGE, FACES[:1], BOTH[:1]) == 0


def test_loss_gradient_points_away_from_neighbour():
    pred = PRED.double() + torch.tensor([[0, 0.3, 0, 0.3], [0.2, 0.1] * 2])
    pred.requires_grad_()

    def loss(boxes):
        return RepulsionLoss(1, 1)(boxes, BOTH, FACES.double(), SAME_IMAGE)

    assert torch.autograd.gradcheck(loss, pred)
    loss(pred).backward()
    assert pred.grad[0, 2] > 0  # Descent moves the right edge back left.


def test_loss_is_differentiable_zero_without_predictions():
    pred = PRED[:0].clone().requires_grad_()
    loss = RepulsionLoss()(pred, BOTH[:0], FACES[:0], BOTH[:0])
    assert loss == 0
    assert loss.requires_grad


def test_loss_cost_scales_with_neighbour_pairs(device):
    """2,000 faces in far-apart pairs must give one pair's loss."""
    steps = torch.cartesian_prod(torch.arange(40.0), torch.arange(25.0)) * 40
    shift = steps.repeat(1, 2)[:, None]
    faces, pred = ((b + shift).view(-1, 4).to(device) for b in (FACES, PRED))
    index = torch.arange(2000, device=device)
    crowd = RepulsionLoss()(pred, index, faces, index * 0)
    pair = RepulsionLoss()(PRED, BOTH, FACES, SAME_IMAGE)
    assert crowd.item() == pytest.approx(pair.item(), rel=1e-4)
