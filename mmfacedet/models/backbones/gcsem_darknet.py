"""MMYOLO's backbones with GCSEM for the down-sampling convolutions."""

from typing import Any

from mmyolo.models.backbones import (
    BaseBackbone,
    YOLOv5CSPDarknet,
    YOLOv8CSPDarknet,
)
from mmyolo.registry import MODELS
from torch import nn

from mmfacedet.models.layers.gcsem import GCSEM


class GCSEMStages(BaseBackbone):
    """Opens every stage after the stem with GCSEM.

    List it before the MMYOLO backbone among a subclass's bases.

    Args:
        gcsem: Options of :class:`GCSEM`, such as ``dict(gate='literal')``.
            All other arguments are the MMYOLO backbone's.
    """

    def __init__(
        self, *args: Any, gcsem: dict | None = None, **kwargs: Any
    ) -> None:
        # The base class builds the stages as it starts.
        self.gcsem_options = dict(gcsem or {})
        super().__init__(*args, **kwargs)

    def build_stage_layer(
        self, stage_idx: int, setting: list
    ) -> list[nn.Module]:
        conv, *rest = super().build_stage_layer(stage_idx, setting)
        gcsem = GCSEM(
            conv.in_channels,
            conv.out_channels,
            norm_cfg=self.norm_cfg,
            act_cfg=self.act_cfg,
            **self.gcsem_options,
        )
        return [gcsem, *rest]


@MODELS.register_module()
class YOLOv8GCSEMDarknet(GCSEMStages, YOLOv8CSPDarknet):
    """GCSEM-YOLO's backbone."""


@MODELS.register_module()
class YOLOv5GCSEMDarknet(GCSEMStages, YOLOv5CSPDarknet):
    """YOLOv5's backbone with GCSEM."""
