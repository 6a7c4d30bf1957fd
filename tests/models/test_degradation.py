import pytest
import torch

from mmfacedet.models import BatchDegrade

OFF = dict(grey=0, blur=0, tone=0, noise=0, dim=0)


def degrade(images, **shares):
    torch.manual_seed(0)
    return BatchDegrade(**OFF | shares)(images.clone(), {})[0]


@pytest.mark.parametrize('change', OFF)
def test_degrade_changes_configured_fraction_within_range(change, device):
    images = torch.rand(20, 3, 8, 8, device=device)
    changed = degrade(images, **{change: 0.25})
    assert (changed != images).flatten(1).any(1).sum() == 5
    assert 0 <= changed.min() <= changed.max() <= 1


def test_blur_spreads_impulse_evenly_and_keeps_sum():
    images = torch.zeros(1, 3, 7, 7)
    images[..., 3, 3] = 1
    blurred = degrade(images, blur=1)[0, 0]
    assert blurred.sum() == pytest.approx(1)
    assert blurred[2, 2] == blurred[4, 3] >= 0.3 / 9
    assert blurred[1, 3] == 0


def test_grey_conversion_returns_channel_mean():
    pixel = torch.tensor([0.1, 0.2, 0.9]).view(1, 3, 1, 1)
    assert degrade(pixel, grey=1).flatten() == pytest.approx([0.4] * 3)
