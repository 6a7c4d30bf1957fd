"""YOLOv5's backbone with the C3_MultiRes of 4AC-YOLOv5."""

from mmyolo.models.backbones import YOLOv5CSPDarknet
from mmyolo.registry import MODELS
from torch import nn

from mmfacedet.models.layers.c3_multires import replace_bottlenecks


@MODELS.register_module()
class YOLOv5MultiResDarknet(YOLOv5CSPDarknet):
    """``YOLOv5CSPDarknet``, same settings, with ``C3MultiRes`` for every C3.

    It leaves a stage's other layers as ``super()`` built them, so it combines
    with other overrides of ``build_stage_layer``.
    """

    def build_stage_layer(
        self, stage_idx: int, setting: list
    ) -> list[nn.Module]:
        layers = super().build_stage_layer(stage_idx, setting)
        return [replace_bottlenecks(layer) for layer in layers]
