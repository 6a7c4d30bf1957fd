import pytest
import torch
from torch import nn

from mmfacedet.models.layers.c3_multires import (
    ACT_CFG,
    NORM_CFG,
    C3MultiRes,
    CSPLayer,
    MultiResBottleneck,
    replace_bottlenecks,
)


def bottleneck(channels, add_identity=True):
    torch.manual_seed(0)
    return MultiResBottleneck(channels, add_identity, NORM_CFG, ACT_CFG).eval()


def test_cascade_follows_equation_2(device):
    block = bottleneck(4)
    block.kernels = nn.ModuleList(
        nn.Conv2d(1, 1, 1, bias=False) for _ in range(3)
    )
    for kernel, gain in zip(block.kernels, (2, 3, 5), strict=True):
        nn.init.constant_(kernel.weight, gain)
    x = torch.tensor([1.0, 10, 100, 7], device=device).view(1, 4, 1, 1)
    y = block.to(device).cascade(x)
    assert y.flatten().tolist() == [2, 3 * (10 + 2), 5 * (100 + 36), 7]


def test_cascade_receptive_fields_are_3_5_7_and_1_pixels():
    block = bottleneck(16)
    x = torch.rand(1, 4 * block.width, 11, 13, requires_grad=True)
    seen = []
    for group in block.cascade(x).split(block.width, dim=1):
        (grad,) = torch.autograd.grad(
            group[..., 5, 6].sum(), x, retain_graph=True
        )
        seen.append(grad.abs().sum((0, 1)).count_nonzero().item())
    assert seen == [3**2, 5**2, 7**2, 1]


@pytest.mark.parametrize('add_identity', [True, False])
def test_bottleneck_adds_input_before_activation(add_identity, device):
    block = bottleneck(8, add_identity).to(device)
    nn.init.zeros_(block.merge.bn.weight)
    nn.init.constant_(block.merge.bn.bias, -1)
    x = torch.randn(2, 8, 3, 5, device=device)
    expected = nn.functional.silu(x * add_identity - 1)
    torch.testing.assert_close(block(x), expected)


@pytest.mark.parametrize(('channels', 'width'), [(2, 1), (32, 13), (64, 26)])
def test_bottleneck_has_expected_parameter_count(channels, width):
    weights = [p for p in bottleneck(channels).parameters() if p.ndim == 4]
    assert sum(p.numel() for p in weights) == (
        8 * channels * width + 27 * width**2
    )


@pytest.mark.parametrize('add_identity', [True, False])
def test_replace_bottlenecks_keeps_dimensions_and_settings(add_identity):
    settings = dict(
        expand_ratio=0.25,
        num_blocks=2,
        add_identity=add_identity,
        norm_cfg=dict(type='BN', eps=0.5),
        act_cfg=dict(type='ReLU'),
    )
    other = nn.Conv2d(32, 8, 1)
    swapped = replace_bottlenecks(
        nn.Sequential(CSPLayer(24, 32, **settings), other)
    )
    assert repr(swapped[0]) == repr(C3MultiRes(24, 32, **settings))
    assert [b.add_identity for b in swapped[0].blocks] == [add_identity] * 2
    assert swapped[1] is other


def test_upstream_checkpoint_loads_except_for_bottlenecks():
    layer = C3MultiRes(16, 16)
    keys = layer.load_state_dict(CSPLayer(16, 16).state_dict(), strict=False)
    missing = set(keys.missing_keys)
    for name, _ in layer.named_parameters():
        assert (name in missing) == name.startswith('blocks.')
