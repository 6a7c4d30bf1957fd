import math

import pytest
import torch

from mmfacedet.errors import InputError
from mmfacedet.models.layers.gcsem import GCSEM, LiteralGate, SpatialGate


def test_spatial_gate_pools_over_channels():
    gate = SpatialGate().requires_grad_(False)
    gate.conv.weight.zero_()[0, :, 3, 3] = torch.tensor([1.0, 2.0])
    gate.conv.bias.fill_(-7)
    # Means 2 and 1, maxima 3 and 2.
    x = torch.tensor([[[[1.0, 2.0]], [[3.0, 0.0]]]])
    expected = torch.tensor([[[[1.0, -2.0]]]]).sigmoid()
    torch.testing.assert_close(gate(x), expected)


def test_literal_gate_pools_over_positions():
    gate = LiteralGate(1).requires_grad_(False)
    gate.conv.weight[0, :, 0, 0] = torch.tensor([1.0, 2.0])
    gate.conv.bias.fill_(-7)
    x = torch.tensor([[[[1.0, 3.0]]]])
    torch.testing.assert_close(gate(x), torch.ones(1, 1, 1, 1).sigmoid())


@pytest.mark.parametrize('gate', ['spatial', 'literal'])
def test_both_gates_scale_the_convolved_features(gate, device):
    torch.manual_seed(0)
    layer = GCSEM(3, 8, gate=gate).to(device).requires_grad_(False)
    for conv, odds in ((layer.excite[2], 3), (layer.gate.conv, 1 / 4)):
        conv.weight.zero_()
        conv.bias.fill_(math.log(odds))
    x = torch.randn(2, 3, 9, 14, device=device)
    features = layer.group_conv(layer.downsample(x))
    assert features.shape == (2, 8, 5, 7)
    torch.testing.assert_close(layer(x), features * 0.75 * 0.2)


def test_gcsem_has_expected_parameter_count():
    convolutions = 9 * 16 * 32 + 9 * 8 * 32 + 4 * 32
    gates = (32 * 8 + 8) + (8 * 32 + 32) + (2 * 49 + 1)
    count = sum(weight.numel() for weight in GCSEM(16, 32).parameters())
    assert count == convolutions + gates


@pytest.mark.filterwarnings('ignore:.*torch.jit')
@pytest.mark.parametrize('gate', ['spatial', 'literal'])
def test_traced_gcsem_restores_other_input_sizes(gate):
    layer = GCSEM(4, 8, gate=gate, restore_size=True).eval()
    traced = torch.jit.trace(layer, torch.rand(1, 4, 8, 8))
    x = torch.rand(2, 4, 11, 6)
    assert traced(x).shape == (2, 8, 11, 6)
    torch.testing.assert_close(traced(x), layer(x))


@pytest.mark.parametrize(
    'options, message', [({'gate': 'se'}, "'se'"), ({'groups': 3}, 'groups=3')]
)
def test_gcsem_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        GCSEM(4, 8, **options)
