"""YOLOv5's own neck with the C3_MultiRes of 4AC-YOLOv5."""

from mmyolo.models.necks import YOLOv5PAFPN
from mmyolo.registry import MODELS
from torch import nn

from mmfacedet.models.layers.c3_multires import replace_bottlenecks


@MODELS.register_module()
class MultiResPAFPN(YOLOv5PAFPN):
    """``YOLOv5PAFPN``, same settings, with ``C3MultiRes`` for every C3."""

    def build_top_down_layer(self, idx: int) -> nn.Module:
        return replace_bottlenecks(super().build_top_down_layer(idx))

    def build_bottom_up_layer(self, idx: int) -> nn.Module:
        return replace_bottlenecks(super().build_bottom_up_layer(idx))
