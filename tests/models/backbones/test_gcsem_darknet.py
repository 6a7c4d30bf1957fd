import pytest
import torch

from mmfacedet.models.backbones import gcsem_darknet
from mmfacedet.models.layers.gcsem import GCSEM, LiteralGate


@pytest.mark.parametrize(
    'actual, stock',
    [
        (gcsem_darknet.YOLOv8GCSEMDarknet, gcsem_darknet.YOLOv8CSPDarknet),
        (gcsem_darknet.YOLOv5GCSEMDarknet, gcsem_darknet.YOLOv5CSPDarknet),
    ],
)
def test_backbone_replaces_only_four_downsampling_layers(actual, stock):
    settings = dict(
        widen_factor=0.125, deepen_factor=0.33, out_indices=(1, 2, 3, 4)
    )
    actual = actual(gcsem=dict(gate='literal'), **settings)
    stock = stock(**settings)
    layers = {n: m for n, m in actual.named_modules() if isinstance(m, GCSEM)}
    assert list(layers) == [f'stage{stage}.0' for stage in (1, 2, 3, 4)]
    assert all(isinstance(m.gate, LiteralGate) for m in layers.values())
    changed = actual.state_dict().keys() ^ stock.state_dict().keys()
    assert all(key.startswith(tuple(layers)) for key in changed)
    x = torch.rand(2, 3, 64, 96)
    assert [out.shape for out in actual(x)] == [out.shape for out in stock(x)]
