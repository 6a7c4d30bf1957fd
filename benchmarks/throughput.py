"""Images a second of a whole training run, loader and hooks included."""

import copy
import tempfile
import time
from collections.abc import Callable
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmyolo.registry import RUNNERS

from benchmarks.upstream import fill_mosaic_cache

Clock = Callable[[], float]


class _MeasurementComplete(Exception):
    """Ends a run that has been timed for long enough."""


class _ThroughputHook(Hook):
    """Times the steps after a warm-up; the logger has waited for each."""

    priority = 'LOWEST'

    def __init__(self, warm_up: int, seconds: float, clock: Clock) -> None:
        self.warm_up = warm_up
        self.seconds = seconds
        self.clock = clock

    def after_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        size = runner.train_dataloader.batch_size
        images = (runner.iter + 1) * size
        if images - size < self.warm_up:
            self.start = self.clock(), images
        elif (elapsed := self.clock() - self.start[0]) > self.seconds:
            self.rate = (images - self.start[1]) / elapsed
            raise _MeasurementComplete


def measure_images_per_second(
    cfg: Config, warm_up: int, seconds: float, clock: Clock = time.perf_counter
) -> float:
    """Train for ``warm_up`` images, then for ``seconds`` on the clock."""
    cfg = copy.deepcopy(cfg)
    loader = cfg.train_dataloader
    # Epochs as long as the complete data set's, whatever part is at hand.
    loader.dataset = dict(
        type='RepeatDataset', times=5, dataset=loader.dataset
    )
    cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
    cfg.default_hooks.checkpoint = None
    stopwatch = _ThroughputHook(warm_up, seconds, clock)
    with tempfile.TemporaryDirectory() as cfg.work_dir:
        cfg.visualizer.name = cfg.work_dir  # A name serves one run only.
        runner = RUNNERS.build(cfg)
        fill_mosaic_cache(runner.train_dataloader.dataset)
        runner.register_hook(stopwatch)
        try:
            runner.train()
        except _MeasurementComplete:
            return stopwatch.rate
    raise RuntimeError('The run ended before it could be timed.')
