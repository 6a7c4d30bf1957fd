import math

import pytest
import torch

from mmfacedet.errors import InputError
from mmfacedet.models import MixedBoxLoss, NWDLoss

TARGET = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 10], [0, 0, 10, 10]])
# Perfect; shifted by (3, 4); the same centre, but 6 wider and 8 higher.
PRED = torch.tensor([[0.0, 0, 10, 10], [3, 4, 13, 14], [-3, -4, 13, 14]])
AT_FIVE = 1 - math.exp(-5 / 12.8)


def test_nwd_matches_equations(device):
    losses = NWDLoss(reduction='none')(PRED.to(device), TARGET.to(device))
    assert losses.tolist() == pytest.approx([0, AT_FIVE, AT_FIVE], abs=1e-6)


@pytest.mark.parametrize('shape', [(3,), (3, 1), (3, 4)])
def test_loss_applies_weight_and_avg_factor_as_mmdet(shape):
    weight = torch.tensor([1.0, 2, 0]).view(3, *[1] * (len(shape) - 1))
    loss = NWDLoss(loss_weight=3)(PRED, TARGET, weight.expand(shape), 4)
    assert loss.item() == pytest.approx(3 * 2 * AT_FIVE / 4, abs=1e-6)


def test_loss_gradient_matches_expected():
    pred = (PRED.double() + 0.3).requires_grad_()
    assert torch.autograd.gradcheck(lambda p: NWDLoss()(p, TARGET), pred)


def test_loss_gradient_is_zero_for_exact_and_empty_input():
    for count in (3, 0):
        pred = TARGET[:count].clone().requires_grad_()
        loss = NWDLoss()(pred, TARGET[:count])
        loss.backward()
        assert loss.item() == pytest.approx(0, abs=1e-6)
        assert not pred.grad.any()


def test_loss_does_not_overflow_in_half_precision():
    far = TARGET + torch.tensor([600.0, 0, 600, 0])
    loss = NWDLoss(constant=600)(far.half(), TARGET.half())
    assert loss.item() == pytest.approx(1 - 1 / math.e)


def test_loss_rejects_non_positive_constant():
    with pytest.raises(InputError, match='positive'):
        NWDLoss(constant=0)


def test_mixed_loss_returns_weighted_sum():
    mixed = MixedBoxLoss(
        dict(
            ciou=dict(type='mmyolo.IoULoss', loss_weight=0.8),
            nwd=dict(type='NWDLoss', loss_weight=0.2),
        ),
        loss_weight=0.5,
    )
    ciou = 42 / 158 - 25 / (13**2 + 14**2)
    expected = 0.5 * (0.8 * (1 - ciou) + 0.2 * AT_FIVE)
    assert mixed(PRED[1:2], TARGET[1:2]).item() == pytest.approx(expected)
