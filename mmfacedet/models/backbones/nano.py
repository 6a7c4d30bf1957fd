"""A backbone shaped by its latency in ONNX Runtime on a CPU."""

from collections.abc import Sequence

from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.errors import InputError
from mmfacedet.models.layers.separable import (
    build_conv_bn,
    build_separable_blocks,
)


@MODELS.register_module()
class NanoBackbone(nn.Module):
    """A stride-4 stem, then stages of a strided convolution and blocks.

    Large maps cost memory traffic rather than arithmetic, so there is none at
    stride 2. Widths should be multiples of 16, to which ONNX Runtime pads
    them under AVX-512. The outputs have the strides 8, 16 and so on, with
    sides rounded up.

    Args:
        stages: The channels, the number of :class:`SeparableBlock` and their
            kernel size, for each stride from 4 on.
    """

    def __init__(self, stages: Sequence[Sequence[int]]) -> None:
        super().__init__()
        if len(stages) < 2 or any(
            len(stage) != 3 or not stage[2] % 2 for stage in stages
        ):
            raise InputError(
                'stages must be two or more of (channels, blocks, odd '
                f'kernel), not {stages}'
            )
        self.stages = nn.ModuleList()
        before, entry = 3, (5, 4)
        for channels, count, kernel in stages:
            self.stages.append(
                nn.Sequential(
                    *build_conv_bn(before, channels, *entry),
                    nn.ReLU(inplace=True),
                    build_separable_blocks(channels, kernel, count),
                )
            )
            before, entry = channels, (3, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        levels = []
        for stage in self.stages:
            x = stage(x)
            levels.append(x)
        return tuple(levels[1:])
