import pytest
import torch

from mmfacedet.models.layers.c3_multires import C3MultiRes, CSPLayer
from mmfacedet.models.necks.multires_pafpn import MultiResPAFPN


@pytest.mark.parametrize('channels', [[16, 32, 64], [8, 16, 32, 64]])
def test_neck_replaces_every_c3_without_shortcut(channels):
    neck = MultiResPAFPN(channels, channels)
    layers = [m for m in neck.modules() if isinstance(m, CSPLayer)]
    assert [type(m) for m in layers] == [C3MultiRes] * 2 * (len(channels) - 1)
    assert not any(m.blocks[0].add_identity for m in layers)
    inputs = [torch.rand(2, c, 64 // c, 192 // c) for c in channels]
    assert [y.shape for y in neck(inputs)] == [x.shape for x in inputs]
