"""Mixed precision, on CPUs as well as GPUs."""

import contextlib
from collections.abc import Iterator

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmyolo.registry import OPTIM_WRAPPERS
from torch import nn


@OPTIM_WRAPPERS.register_module()
class Bfloat16OptimWrapper(OptimWrapper):
    """Runs the network in bfloat16, which needs no loss scaling.

    mmengine's ``AmpOptimWrapper`` refuses to run on a CPU.
    """

    @contextlib.contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with (
            super().optim_context(model),
            torch.autocast(get_device(), torch.bfloat16),
        ):
            yield


def cpu_has_bfloat16() -> bool:
    """Tell whether models run on a CPU, and one with bfloat16 arithmetic."""
    features: dict = getattr(torch.cpu, 'get_capabilities', dict)()
    return get_device() == 'cpu' and features.get('avx512_bf16', False)


def uses_grad_scaler(optim_wrapper_cfg: dict) -> bool:
    """Return whether the configured wrapper scales the loss."""
    wrapper_type = optim_wrapper_cfg.get('type', OptimWrapper)
    if isinstance(wrapper_type, str):
        wrapper_type = OPTIM_WRAPPERS.get(wrapper_type) or OptimWrapper
    return issubclass(wrapper_type, AmpOptimWrapper)


def enable_amp(cfg: Config) -> None:
    """Train in bfloat16, or in scaled float16 on GPUs before Ampere."""
    if cfg.optim_wrapper.get('type', 'OptimWrapper') == 'OptimWrapper':
        old_gpu = get_device() == 'cuda' and (
            torch.cuda.get_device_capability() < (8, 0)
        )
        cfg.optim_wrapper.type = (
            'AmpOptimWrapper' if old_gpu else 'Bfloat16OptimWrapper'
        )
