"""Hooks for the learning rate schedule and for non-finite losses."""

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmyolo.engine.hooks import YOLOv5ParamSchedulerHook
from mmyolo.registry import HOOKS


@HOOKS.register_module()
class FaceScheduleHook(YOLOv5ParamSchedulerHook):
    """YOLOv5's warm-up and decay, as a function of the iteration alone.

    So it has no state to lose on resume, and it follows
    ``train_cfg.max_epochs`` instead of a copy of it.

    Args:
        scheduler_type: ``'cosine'`` or ``'linear'``.
        lr_factor: The final rate over the first.
        warmup_epochs: The warm-up's length. It lasts at least
            ``warmup_min_iters``, but never more than a fifth of the run.
        warmup_bias_lr: The rate that biases start from; all else starts at 0.
        warmup_momentum: The momentum to start from.
    """

    def __init__(
        self,
        scheduler_type: str = 'cosine',
        lr_factor: float = 0.01,
        warmup_epochs: int = 3,
        warmup_min_iters: int = 1000,
        warmup_bias_lr: float = 0.1,
        warmup_momentum: float = 0.8,
    ) -> None:
        # With one "epoch", the decay is a function of the run's progress.
        super().__init__(
            scheduler_type,
            lr_factor,
            1,
            warmup_epochs,
            warmup_bias_lr,
            warmup_momentum,
            warmup_min_iters,
        )

    def before_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None
    ) -> None:
        warmup = self.warmup_epochs * len(runner.train_dataloader)
        warmup = min(max(warmup, self.warmup_mim_iter), runner.max_iters / 5)
        warmup_remaining = max(1 - runner.iter / warmup, 0) if warmup else 0
        decay = self.scheduler_fn(runner.iter / runner.max_iters)
        groups = runner.optim_wrapper.optimizer.param_groups
        for index, group in enumerate(groups):
            # YOLOv5OptimizerConstructor puts the biases third.
            start = self.warmup_bias_lr if index == 2 else 0
            lr = group['initial_lr'] * decay
            group['lr'] = lr + warmup_remaining * (start - lr)
            if 'momentum' in group:
                final_momentum = group['initial_momentum']
                group['momentum'] = final_momentum + warmup_remaining * (
                    self.warmup_momentum - final_momentum
                )

    def after_train_epoch(self, runner: Runner) -> None:
        """Leave the rate alone: it is set before every step."""


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops the run at the first loss that is NaN or infinite."""

    priority = 'HIGH'

    def after_train_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: dict | None = None,
    ) -> None:
        if outputs and not math.isfinite(outputs['loss'].item()):
            terms = ', '.join(f'{k}={v.item():g}' for k, v in outputs.items())
            raise FloatingPointError(
                f'The loss is not finite in epoch {runner.epoch + 1}, '
                f'iteration {batch_idx + 1} ({terms}). Saved checkpoints are '
                'untouched. Lower optim_wrapper.optimizer.lr or set '
                'optim_wrapper.clip_grad.max_norm.'
            )
