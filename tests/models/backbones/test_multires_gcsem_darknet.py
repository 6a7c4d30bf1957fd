import torch

from mmfacedet.models.backbones.multires_gcsem_darknet import (
    YOLOv5MultiResGCSEMDarknet,
)


def test_backbone_has_gcsem_and_multires_in_every_stage():
    backbone = YOLOv5MultiResGCSEMDarknet(
        deepen_factor=0.33, widen_factor=0.125
    )
    for name in backbone.layers[1:]:
        parts = [type(m).__name__ for m in getattr(backbone, name)[:2]]
        assert parts == ['GCSEM', 'C3MultiRes']
    shapes = [y.shape[1:] for y in backbone(torch.rand(2, 3, 32, 96))]
    assert shapes == [(32, 4, 12), (64, 2, 6), (128, 1, 3)]
