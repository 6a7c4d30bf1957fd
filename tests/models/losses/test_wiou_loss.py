import math

import pytest
import torch

from mmfacedet.errors import InputError
from mmfacedet.models.losses.wiou_loss import WIoUv3Loss
from tests.process_group import run_on_two_ranks

# IoU 1/7; centres 2 apart on each axis; a 6 x 6 enclosing box.
PRED = torch.tensor([[0.0, 0.0, 4.0, 4.0]])
TARGET = torch.tensor([[2.0, 2.0, 6.0, 6.0]])
V1 = 6 / 7 * math.exp(8 / 72)


def test_loss_uses_updated_running_mean(device):
    loss = WIoUv3Loss(momentum=0.5, loss_weight=2).to(device)
    value = loss(PRED.to(device), TARGET.to(device))
    beta = (6 / 7) / (13 / 14)
    assert loss.running_mean.item() == pytest.approx(13 / 14)
    assert value.item() == pytest.approx(
        2 * V1 * beta / (3 * 1.9 ** (beta - 3)), rel=1e-5
    )


def test_loss_gain_is_one_at_delta_and_eval_keeps_mean():
    loss = WIoUv3Loss().eval()
    loss.running_mean.fill_(2 / 7)
    assert loss(PRED, TARGET).item() == pytest.approx(V1)
    assert loss.running_mean.item() == pytest.approx(2 / 7)


def test_loss_detaches_gain_and_enclosing_box():
    beta = 6 / 7
    gain = beta / (3 * 1.9 ** (beta - 3))

    def frozen(box):
        x1, y1, x2, y2 = box[0]
        shared = (x2 - 2) * (y2 - 2)
        iou = shared / ((x2 - x1) * (y2 - y1) + 16 - shared)
        distance = ((x1 + x2) / 2 - 4) ** 2 + ((y1 + y2) / 2 - 4) ** 2
        return gain * (distance / 72).exp() * (1 - iou)

    def frozen_value_with_our_gradient(box):
        actual = WIoUv3Loss().eval()(box, TARGET.double())
        return frozen(box).detach() + actual - actual.detach()

    pred = PRED.double().requires_grad_()
    assert torch.autograd.gradcheck(frozen_value_with_our_gradient, pred)


def test_state_dict_contains_running_mean():
    trained, resumed = WIoUv3Loss(momentum=0.3), WIoUv3Loss(momentum=0.3)
    trained(PRED, TARGET)
    resumed.load_state_dict(trained.state_dict())
    assert resumed(PRED, TARGET) == trained(PRED, TARGET)
    assert resumed.running_mean == trained.running_mean < 1


def test_loss_keeps_mean_for_empty_and_overflowed_batches(device):
    loss = WIoUv3Loss().to(device)
    empty = torch.zeros(0, 4, device=device, requires_grad=True)
    value = loss(empty, empty.detach())
    assert value == 0 and value.requires_grad
    loss(PRED.to(device) * math.nan, TARGET.to(device))
    assert loss.running_mean == 1


@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16])
def test_loss_is_correct_in_half_precision(dtype, device):
    pred, target = ((b * 128).to(device, dtype) for b in (PRED, TARGET))
    loss = WIoUv3Loss().eval()
    expected = loss(PRED, TARGET).item()
    assert loss.to(device)(pred, target).item() == pytest.approx(expected)


def test_loss_gradient_is_finite_for_exact_and_degenerate_boxes():
    boxes = torch.tensor([[1.0, 1, 5, 5], [2, 2, 2, 2]], requires_grad=True)
    losses = WIoUv3Loss(reduction='none')(boxes, boxes.detach())
    losses.sum().backward()
    assert losses[0].item() == pytest.approx(0, abs=1e-6)
    assert boxes.grad.isfinite().all()


def collect_running_means(rank):
    loss = WIoUv3Loss(momentum=1)
    means = torch.zeros(2)
    # One poor box against three perfect ones; then against none.
    for step, others in enumerate((3, 0)):
        perfect = TARGET.repeat(others, 1)
        loss(*((perfect, perfect) if rank else (PRED, TARGET)))
        means[step] = loss.running_mean
    return means


@pytest.mark.filterwarnings('ignore:.*fork')
def test_running_mean_agrees_across_ranks_if_one_is_empty():
    means = torch.stack(run_on_two_ranks(collect_running_means))
    torch.testing.assert_close(means, torch.tensor([[6 / 28, 6 / 7]] * 2))


@pytest.mark.parametrize('options', [{'alpha': -2}, {'momentum': -2}])
def test_loss_rejects_invalid_options(options):
    with pytest.raises(InputError, match='-2'):
        WIoUv3Loss(**options)
