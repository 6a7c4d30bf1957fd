import pytest
import torch
from torch import nn

from mmfacedet.models.backbones.multires_darknet import (
    YOLOv5CSPDarknet,
    YOLOv5MultiResDarknet,
)
from mmfacedet.models.layers.c3_multires import C3MultiRes

SETTINGS = dict(
    deepen_factor=0.33, widen_factor=0.125, out_indices=(1, 2, 3, 4)
)


class Marked(YOLOv5CSPDarknet):
    def build_stage_layer(self, stage_idx, setting):
        first, *rest = super().build_stage_layer(stage_idx, setting)
        return [nn.Sequential(first), *rest]


def stages(backbone):
    return [getattr(backbone, name) for name in backbone.layers[1:]]


def test_backbone_keeps_upstream_depths_shortcuts_and_shapes():
    backbone = YOLOv5MultiResDarknet(**SETTINGS)
    layers = [stage[1] for stage in stages(backbone)]
    assert [type(m) for m in layers] == [C3MultiRes] * 4
    assert [len(m.blocks) for m in layers] == [1, 2, 3, 1]
    assert all(block.add_identity for m in layers for block in m.blocks)
    images = torch.rand(2, 3, 32, 96)
    upstream = YOLOv5CSPDarknet(**SETTINGS)(images)
    assert [y.shape for y in backbone(images)] == [y.shape for y in upstream]


@pytest.mark.parametrize(
    'bases', [(Marked, YOLOv5MultiResDarknet), (YOLOv5MultiResDarknet, Marked)]
)
def test_backbone_combines_with_another_override(bases):
    for stage in stages(type('Both', bases, {})(**SETTINGS)):
        assert [type(m) for m in stage[:2]] == [nn.Sequential, C3MultiRes]
