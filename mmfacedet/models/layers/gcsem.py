"""GCSEM: down-sampling with a group convolution and two attention gates.

Section 3.2 of GCSEM-YOLO (Zheng et al., 2025). The paper states no kernel
sizes, groups or reduction; docs/gcsem-yolo.md gives our reading.
"""

import torch
from mmcv.cnn import ConvModule
from mmyolo.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmfacedet.errors import InputError
from mmfacedet.models.layers.defaults import ACT_CFG, NORM_CFG


class SpatialGate(nn.Module):
    """One weight a position, as the prose around equations 4 to 7 has it."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        """Map (b, c, h, w) features to (b, 1, h, w) weights."""
        pooled = (x.mean(1, keepdim=True), x.amax(1, keepdim=True))
        return self.conv(torch.cat(pooled, 1)).sigmoid()


class LiteralGate(nn.Module):
    """One weight a channel, as equations 4 to 7 are written."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        """Map (b, c, h, w) features to (b, c, 1, 1) weights."""
        pooled = (x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True))
        return self.conv(torch.cat(pooled, 1)).sigmoid()


@MODELS.register_module()
class GCSEM(nn.Module):
    """Stands in for a 3x3 convolution of stride 2.

    Args:
        in_channels: Width of the input.
        out_channels: Width of the output, a multiple of ``groups``.
        groups: Of the second convolution.
        reduction: Squeeze-and-excitation's hidden layer is this many times
            narrower than the output, but at least 8 wide.
        gate: ``'spatial'`` pools over channels, ``'literal'`` over positions.
        restore_size: Enlarge the output to the input's size, so as to stand
            in for a convolution of stride 1.
        norm_cfg: Of both convolutions; YOLO's BatchNorm by default.
        act_cfg: Of both convolutions; SiLU by default.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        groups: int = 4,
        reduction: int = 16,
        gate: str = 'spatial',
        restore_size: bool = False,
        norm_cfg: dict | None = None,
        act_cfg: dict | None = None,
    ) -> None:
        super().__init__()
        if gate not in ('spatial', 'literal'):
            raise InputError(
                f"gate must be 'spatial' or 'literal', not {gate!r}"
            )
        if groups < 1 or out_channels % groups:
            raise InputError(
                f'groups={groups} does not divide {out_channels} channels'
            )
        self.restore_size = restore_size
        common = dict(
            out_channels=out_channels,
            kernel_size=3,
            padding=1,
            norm_cfg=norm_cfg or NORM_CFG,
            act_cfg=act_cfg or ACT_CFG,
        )
        self.downsample = ConvModule(in_channels, stride=2, **common)
        self.group_conv = ConvModule(out_channels, groups=groups, **common)
        hidden = max(out_channels // reduction, 8)
        self.excite = nn.Sequential(
            nn.Conv2d(out_channels, hidden, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(hidden, out_channels, 1),
            nn.Sigmoid(),
        )
        self.gate = (
            SpatialGate() if gate == 'spatial' else LiteralGate(out_channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Map (b, in, h, w) to (b, out, ceil(h / 2), ceil(w / 2))."""
        out = self.group_conv(self.downsample(x))  # Equations 1 and 2.
        out = out * self.excite(out.mean((2, 3), keepdim=True))  # Equation 3.
        # Equation 8 gates x, whose size and width differ from the gate's.
        out = out * self.gate(out)
        if self.restore_size:
            out = F.interpolate(out, x.shape[2:], mode='bilinear')
        return out
