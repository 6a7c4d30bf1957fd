"""A top-down feature pyramid in which every level keeps its width."""

from collections.abc import Sequence
from itertools import pairwise

from mmyolo.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmfacedet.errors import InputError
from mmfacedet.models.layers.separable import (
    build_conv_bn,
    build_separable_blocks,
)


@MODELS.register_module()
class NanoFPN(nn.Module):
    """Adds each level, narrowed and enlarged, to the next finer one.

    Levels beyond those named in ``channels`` pass through. That suits a
    stride-64 level, whose map is not always half of the stride-32 one.

    Args:
        channels: The widths of the levels to fuse, finest first.
        blocks: The number of :class:`SeparableBlock` that each then takes.
    """

    def __init__(self, channels: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__()
        if len(channels) != len(blocks):
            raise InputError(
                f'channels {channels} and blocks {blocks} differ in length'
            )
        self.narrow = nn.ModuleList(
            nn.Sequential(*build_conv_bn(coarse, fine, 1))
            for fine, coarse in pairwise(channels)
        )
        self.refine = nn.ModuleList(
            build_separable_blocks(width, 3, count)
            for width, count in zip(channels, blocks, strict=True)
        )

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        levels = list(inputs)
        for index in reversed(range(len(self.refine))):
            x = levels[index]
            if index < len(self.narrow):
                above = self.narrow[index](levels[index + 1])
                # CUDA's autocast would enlarge in float32.
                above = functional.interpolate(above, scale_factor=2.0)
                x = x + above.to(x.dtype)
            levels[index] = self.refine[index](x)
        return tuple(levels)
