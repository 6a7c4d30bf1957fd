"""C3_MultiRes of 4AC-YOLOv5 (section 3.3): C3 with Res2Net's bottleneck."""

import torch
from mmcv.cnn import ConvModule, build_activation_layer
from mmdet.models.layers import CSPLayer
from mmdet.utils import ConfigType, OptMultiConfig
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.models.layers.defaults import ACT_CFG, NORM_CFG

GROUPS = 4
# The paper gives no group width. This is Res2Net's, and it reproduces the
# paper's drop in parameters and in FLOPs.
GROUP_RATIO = 26 / 64


class MultiResBottleneck(nn.Module):
    """Four channel groups that pass one, two, three and no 3x3 kernels.

    Maps (batch, channels, h, w) to the same shape.
    """

    def __init__(
        self,
        channels: int,
        add_identity: bool,
        norm_cfg: ConfigType,
        act_cfg: ConfigType,
    ) -> None:
        super().__init__()
        self.add_identity = add_identity
        self.width = width = max(int(channels * GROUP_RATIO), 1)
        style = dict(norm_cfg=norm_cfg, act_cfg=act_cfg)
        self.expand = ConvModule(channels, GROUPS * width, 1, **style)
        self.kernels = nn.ModuleList(
            ConvModule(width, width, 3, padding=1, **style)
            for _ in range(GROUPS - 1)
        )
        self.merge = ConvModule(
            GROUPS * width, channels, 1, norm_cfg=norm_cfg, act_cfg=None
        )
        self.activate = build_activation_layer(act_cfg)

    def cascade(self, x: Tensor) -> Tensor:
        """Equation 2, on X1 to X4 joined as (batch, 4 * width, h, w)."""
        groups = x.split(self.width, dim=1)
        outputs: list[Tensor] = []
        for kernel, group in zip(self.kernels, groups[:-1], strict=True):
            outputs.append(kernel(group + outputs[-1] if outputs else group))
        return torch.cat([*outputs, groups[-1]], dim=1)

    def forward(self, x: Tensor) -> Tensor:
        merged = self.merge(self.cascade(self.expand(x)))
        return self.activate(merged + x if self.add_identity else merged)


@MODELS.register_module()
class C3MultiRes(CSPLayer):
    """mmdet's C3 with a :class:`MultiResBottleneck` for each bottleneck.

    Maps (batch, in_channels, h, w) to (batch, out_channels, h, w).

    Args:
        expand_ratio: The bottlenecks' width divided by ``out_channels``.
        num_blocks: The number of bottlenecks.
        add_identity: Whether each bottleneck adds its input.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        expand_ratio: float = 0.5,
        num_blocks: int = 1,
        add_identity: bool = True,
        norm_cfg: ConfigType = NORM_CFG,
        act_cfg: ConfigType = ACT_CFG,
        init_cfg: OptMultiConfig = None,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            expand_ratio,
            num_blocks=0,
            norm_cfg=norm_cfg,
            act_cfg=act_cfg,
            init_cfg=init_cfg,
        )
        channels = self.main_conv.out_channels
        self.blocks.extend(
            MultiResBottleneck(channels, add_identity, norm_cfg, act_cfg)
            for _ in range(num_blocks)
        )


def replace_bottlenecks(module: nn.Module) -> nn.Module:
    """Swap every C3 for a new :class:`C3MultiRes` of the same dimensions.

    Returns the replacement if ``module`` is itself a C3, and otherwise
    ``module``, changed in place.
    """
    if type(module) is not CSPLayer:
        for name, child in module.named_children():
            setattr(module, name, replace_bottlenecks(child))
        return module
    c3: CSPLayer = module
    entry, out_channels = c3.main_conv, c3.final_conv.out_channels
    return C3MultiRes(
        entry.in_channels,
        out_channels,
        expand_ratio=entry.out_channels / out_channels,
        num_blocks=len(c3.blocks),
        add_identity=c3.blocks[0].add_identity,
        norm_cfg=entry.norm_cfg,
        act_cfg=entry.act_cfg,
    )
