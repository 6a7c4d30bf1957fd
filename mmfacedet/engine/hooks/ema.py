"""The moving average of the weights, which is what gets tested and saved."""

import math

import torch
from mmyolo.models.layers import ExpMomentumEMA
from mmyolo.registry import MODELS
from torch import nn


@MODELS.register_module()
class FaceEMA(ExpMomentumEMA):
    """MMYOLO's average, in one fused call a step.

    It averages parameters and BatchNorm's statistics. Any other buffer, such
    as a loss's running mean, is state rather than weight, and is copied.

    Args:
        momentum: The weight of the new parameters, after the initial decay.
        gamma: The time constant of that decay, in steps.
    """

    def __init__(
        self, model: nn.Module, momentum: float = 0.0001, gamma: int = 2000
    ) -> None:
        super().__init__(model, momentum, gamma, update_buffers=True)
        weights = {name for name, _ in model.named_parameters()}
        for name, module in model.named_modules():
            if isinstance(module, nn.modules.batchnorm._NormBase):
                weights |= {f'{name}.running_mean', f'{name}.running_var'}
        averaged: list = []
        copied: list = []
        for name, source in self.src_parameters.items():
            pairs = averaged if name in weights else copied
            pairs.append((self.avg_parameters[name], source))
        self._averaged = [
            list(column) for column in zip(*averaged, strict=True)
        ]
        self._copied = [list(column) for column in zip(*copied, strict=True)]

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        steps = int(self.steps)
        startup_decay = math.exp(-(1 + steps) / self.gamma) if steps else 1.0
        ratio = (1 - self.momentum) * startup_decay + self.momentum
        averages, sources = self._averaged
        torch._foreach_lerp_(averages, sources, ratio)
        if self._copied:
            torch._foreach_copy_(self._copied[0], self._copied[1])
        self.steps += 1
