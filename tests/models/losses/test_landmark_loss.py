import pytest
import torch

from mmfacedet.models import LandmarkLoss

BOXES = torch.tensor([[0.0, 0, 8, 50]] * 2)  # Of size 20.


def case():
    target = torch.zeros(2, 5, 2, dtype=torch.float64)
    target[0, 3:] = target[1] = torch.nan
    return (
        torch.full_like(target, -4).requires_grad_(),
        target,
    )


def test_loss_normalises_known_coordinates_by_face_size():
    pred, target = case()
    losses = LandmarkLoss(2)(pred, target, BOXES)
    assert losses.tolist() == pytest.approx([2 * (6 * 4 / 10) / 20, 0])
    losses.sum().backward()
    assert torch.equal(pred.grad != 0, ~target.isnan())


def test_loss_gradient_matches_expected():
    pred, target = case()
    assert torch.autograd.gradcheck(
        lambda points: LandmarkLoss()(points, target, BOXES), pred
    )
