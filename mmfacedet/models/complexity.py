"""Counts parameters and operations as the YOLOv5 papers do."""

from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


class Complexity(NamedTuple):
    parameters: int
    gflops: float


@torch.no_grad()
def measure_complexity(
    model: nn.Module, height: int, width: int
) -> Complexity:
    """Count for one image, without decoding and NMS.

    A multiply-accumulate is two operations, and each BatchNorm output four.
    """
    batch_norm_output_sizes: list[int] = []
    hooks = [
        module.register_forward_hook(
            lambda _, __, output: batch_norm_output_sizes.append(
                output.numel()
            )
        )
        for module in model.modules()
        if isinstance(module, nn.modules.batchnorm._BatchNorm)
    ]
    image = next(model.parameters()).new_zeros(1, 3, height, width)
    with FlopCounterMode(display=False) as counter:
        model.eval()(image)
    for hook in hooks:
        hook.remove()
    return Complexity(
        sum(parameter.numel() for parameter in model.parameters()),
        (counter.get_total_flops() + 4 * sum(batch_norm_output_sizes)) / 1e9,
    )
