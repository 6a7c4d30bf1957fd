"""Adaptive spatial feature fusion (4AC-YOLOv5, section 3.2)."""

from collections.abc import Sequence

import torch
from mmcv.cnn import ConvModule
from mmdet.utils import ConfigType
from torch import Tensor, nn

# The channels to which each level is compressed before it is weighed.
SCORE_CHANNELS = 8


class ASFF(nn.Module):
    """Fuses a pyramid into one of its levels, with weights for each pixel.

    Args:
        channels: Each level's width, finest first. Each level has half the
            height and width of the one before it.
        level: The index of the level whose shape the output takes.
    """

    def __init__(
        self,
        channels: Sequence[int],
        level: int,
        norm_cfg: ConfigType,
        act_cfg: ConfigType,
    ) -> None:
        super().__init__()
        style = dict(norm_cfg=norm_cfg, act_cfg=act_cfg)
        width = channels[level]
        self.resamplers = nn.ModuleList()
        for source, source_width in enumerate(channels):
            factor = 2 ** abs(source - level)
            resampler: nn.Module = nn.Identity()
            if source < level:
                resampler = ConvModule(
                    source_width, width, factor, stride=factor, **style
                )
            elif source > level:
                resampler = nn.Sequential(
                    ConvModule(source_width, width, 1, **style),
                    nn.Upsample(scale_factor=factor, mode='bilinear'),
                )
            self.resamplers.append(resampler)
        self.compressors = nn.ModuleList(
            ConvModule(width, SCORE_CHANNELS, 1, **style) for _ in channels
        )
        self.logits = nn.Conv2d(
            SCORE_CHANNELS * len(channels), len(channels), 1
        )
        self.out_conv = ConvModule(width, width, 3, padding=1, **style)

    def blend(self, aligned: Sequence[Tensor]) -> Tensor:
        """Equation 1, on one (batch, width, h, w) map from each level."""
        scores = [
            compress(x)
            for compress, x in zip(self.compressors, aligned, strict=True)
        ]
        # (batch, levels, h, w), summing to 1 over the levels.
        weights = self.logits(torch.cat(scores, dim=1)).softmax(dim=1)
        terms = [x * weights[:, i : i + 1] for i, x in enumerate(aligned)]
        return sum(terms[1:], start=terms[0])

    def forward(self, pyramid: Sequence[Tensor]) -> Tensor:
        aligned = [
            resample(x)
            for resample, x in zip(self.resamplers, pyramid, strict=True)
        ]
        return self.out_conv(self.blend(aligned))
