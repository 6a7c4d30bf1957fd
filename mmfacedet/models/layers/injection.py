"""The information injection module of Gold-YOLO (Wang et al., 2023)."""

from mmcv.cnn import ConvModule
from mmdet.utils import ConfigType
from mmyolo.models.layers import RepStageBlock
from torch import Tensor, nn
from torch.nn import functional


def rep_block(channels: int, units: int, norm_cfg: ConfigType) -> nn.Module:
    """Build the papers' RepBlock: ``units`` RepVGG units of equal width."""
    unit = dict(type='RepVGGBlock', norm_cfg=norm_cfg)
    return RepStageBlock(channels, channels, units, block_cfg=unit)


def upsample_bilinear(features: Tensor, factor: int) -> Tensor:
    """Resize (b, c, h, w) bilinearly to (b, c, factor h, factor w)."""
    if factor == 1:
        return features
    return functional.interpolate(
        features, scale_factor=factor, mode='bilinear'
    )


class Injection(nn.Module):
    """Gates a level with the global feature, then adds that feature to it.

    Equations 4 to 7 and 11 to 14 of ADYOLOv5-Face, whose gate is a plain
    sigmoid where Gold-YOLO's is a hard one.

    Args:
        local_channels: The width of the level.
        global_channels: The width of its split of the global feature.
        out_channels: The width of the result.
        factor: The global feature's stride over the level's.
        units: RepVGG units in the closing RepBlock.
    """

    def __init__(
        self,
        local_channels: int,
        global_channels: int,
        out_channels: int,
        factor: int,
        units: int,
        norm_cfg: ConfigType,
    ) -> None:
        super().__init__()
        self.factor = factor
        self.local, self.gate, self.embed = (
            ConvModule(width, out_channels, 1, norm_cfg=norm_cfg, act_cfg=None)
            for width in (local_channels, global_channels, global_channels)
        )
        self.block = rep_block(out_channels, units, norm_cfg)

    def forward(self, level: Tensor, shared: Tensor) -> Tensor:
        """Inject (b, g, ⌈h / factor⌉, ⌈w / factor⌉) into (b, c, h, w)."""
        local = self.local(level)
        height, width = level.shape[2:]
        # Cropping keeps the maps aligned where a side was rounded up.
        gate, embed = (
            upsample_bilinear(term, self.factor)[..., :height, :width].to(
                local.dtype
            )
            for term in (self.gate(shared).sigmoid(), self.embed(shared))
        )
        return self.block(local * gate + embed)
