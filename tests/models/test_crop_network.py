import math

import pytest
import torch

from mmfacedet.models import CropNetwork, MobileNetV4Small

BOX = [-0.2, -0.2, 0.2, 0.2]


def compute_losses(score, box, probability=1.0):
    """Return the losses of a network that predicts BOX with this score."""
    network = CropNetwork(dict(type='mmyolo.MobileNetV4Small')).eval()
    network.pred.weight.data.zero_()
    network.pred.bias.data[0] = math.log(score / (1 - score))
    targets = dict(
        boxes=torch.tensor([box]),
        landmarks=torch.full((1, 5, 2), 0.02 if box == BOX else math.nan),
        probabilities=torch.tensor([probability]),
    )
    losses = network.loss(torch.rand(1, 3, 80, 80), targets)
    sum(losses.values()).backward()
    assert network.pred.bias.grad.isfinite().all()
    score_gradient = network.pred.bias.grad[0].item()
    return {k: v.item() for k, v in losses.items()}, score - score_gradient


def test_losses_of_an_exact_box():
    losses, _ = compute_losses(0.8, BOX)
    expected = dict(loss_cls=-math.log(0.8), loss_bbox=0, loss_landmarks=0.2)
    assert losses == pytest.approx(expected, abs=1e-6)


def test_score_target_falls_with_the_iou():
    losses, target = compute_losses(0.8, [-0.2, -0.2, 0.6, 0.2])
    assert target == pytest.approx((0.5 - 0.3) / 0.35, abs=1e-5)
    assert losses['loss_bbox'] == pytest.approx(0.25)


def test_probability_scales_the_score_target_and_the_other_losses():
    losses, target = compute_losses(0.8, BOX, 0.25)
    assert target == pytest.approx(0.25, abs=1e-5)
    assert losses['loss_landmarks'] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ('score', 'is_ignored', 'expected'),
    [(0.8, False, 0), (0.8, True, 0.6), (0.3, True, 0.3), (0.01, True, 0.1)],
)
def test_score_target_without_a_face(score, is_ignored, expected):
    probability = math.nan if is_ignored else 0.0
    losses, target = compute_losses(score, [math.nan] * 4, probability)
    assert target == pytest.approx(expected, abs=1e-5)
    assert losses['loss_bbox'] == losses['loss_landmarks'] == 0


def test_backbone_loads_the_centre_of_a_larger_kernel():
    backbone, name = MobileNetV4Small(), 'blocks.3.1.dw_start.conv.weight'
    kernel = torch.rand(128, 1, 5, 5)
    backbone.load_state_dict(backbone.state_dict() | {name: kernel})
    assert torch.equal(backbone.get_parameter(name), kernel[..., 1:4, 1:4])
