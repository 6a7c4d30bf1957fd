"""Freezes the parts of a pretrained model that a narrow data set harms."""

from collections.abc import Sequence

import torch
from mmengine.hooks import Hook
from mmyolo.registry import HOOKS
from torch import nn

from mmfacedet.engine.hooks.starting_model import read_starting_weights
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.errors import InputError


@HOOKS.register_module()
class FreezeHook(Hook):
    """Freezes every BatchNorm's statistics, and some modules' parameters.

    It does nothing unless ``load_from`` provides all of the model's weights.

    Args:
        modules: Dotted names in the detector, such as ``backbone.stages.0``.
    """

    # Before AccelerationHook captures the network.
    priority = 'HIGH'

    def __init__(self, modules: Sequence[str] = ()) -> None:
        self.modules = modules

    def before_train(self, runner: FaceRunner) -> None:
        if read_starting_weights(runner, type(self).__name__) is None:
            return
        modules_by_name = dict(runner.detector.named_modules())
        for name in self.modules:
            if name not in modules_by_name:
                raise InputError(
                    f'FreezeHook.modules: the model has no module {name!r}.'
                )
            for parameter in modules_by_name[name].parameters():
                if runner.distributed:
                    # The wrapper already expects a gradient for each one.
                    parameter.register_hook(torch.zeros_like)
                else:
                    parameter.requires_grad_(False)
        for module in modules_by_name.values():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                # The training loop calls train() again in every epoch.
                module.register_forward_pre_hook(_set_eval_mode)


def _set_eval_mode(module: nn.Module, inputs: tuple) -> None:
    module.training = False
