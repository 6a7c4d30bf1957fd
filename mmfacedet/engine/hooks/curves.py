"""Draws a run's losses and validation scores into its work directory."""

import io
import time
from collections import defaultdict
from numbers import Real
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmyolo.registry import HOOKS

from mmfacedet.engine.work_directory import write_run_file

FILE_NAME = 'curves.png'
# A run has about this many points a loss, each the mean of at least 10 steps.
_POINTS, _MIN_STEPS = 500, 10
# Drawing would be a large part of an epoch that is shorter than this.
_SECONDS_BETWEEN_DRAWINGS = 30

#: Each curve's points as [epoch, value]; epochs may be fractional.
Curves = dict[str, list[list[float]]]


@HOOKS.register_module()
class CurvesHook(Hook):
    """Keeps ``curves.png`` up to date during training.

    The points are saved in each resumable checkpoint, as ``meta['curves']``.
    So a resumed run's curves start at its first epoch, wherever it is resumed,
    and hold nothing of the steps that were lost. Losses are the first rank's.

    Attributes:
        history: The curves of ``losses`` and of validation ``scores``.
    """

    def __init__(self) -> None:
        self.history: dict[str, Curves] = {'losses': {}, 'scores': {}}
        self._pending: dict[str, list[float]] = defaultdict(list)
        self._drawn_at = time.monotonic()
        self._stale = True

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if runner._resume:
            self.history.update(checkpoint['meta'].get('curves', {}))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if 'optimizer' in checkpoint:
            checkpoint['meta']['curves'] = self.history

    def after_train_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: dict | None = None,
    ) -> None:
        for name, value in (outputs or {}).items():
            if 'loss' in name:
                self._pending[name].append(value.item())
        # Equal parts of the epoch, so that no point is a noisy remainder.
        steps = len(runner.train_dataloader)
        window = max(runner.max_iters // _POINTS, _MIN_STEPS)
        parts = max(steps // window, 1)
        if (batch_idx + 1) * parts // steps > batch_idx * parts // steps:
            means = {k: sum(v) / len(v) for k, v in self._pending.items()}
            self._add_points('losses', (runner.iter + 1) / steps, means)
            self._pending.clear()

    def after_train_epoch(self, runner: Runner) -> None:
        if time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN_DRAWINGS:
            self._draw_curves(runner)

    def after_val_epoch(self, runner: Runner, metrics: dict) -> None:
        if runner.message_hub.get_info('max_epochs') is None:
            return  # Validation outside a training run.
        scores = {
            name: float(value)
            for name, value in metrics.items()
            if isinstance(value, Real) and not name.endswith('threshold')
        }
        self._add_points('scores', runner.epoch, scores)
        self._draw_curves(runner)

    def after_train(self, runner: Runner) -> None:
        if self._stale:
            self._draw_curves(runner)

    def _add_points(
        self, category: str, epoch: float, values: dict[str, float]
    ) -> None:
        for name, value in values.items():
            self.history[category].setdefault(name, []).append([epoch, value])
        self._stale = True

    @master_only
    def _draw_curves(self, runner: Runner) -> None:
        path = Path(runner.work_dir, FILE_NAME)
        image = io.BytesIO()
        try:
            _plot_history(self.history, runner.max_epochs).savefig(
                image, format='png'
            )
            write_run_file(runner, FILE_NAME, image.getvalue())
        except OSError as error:
            # Such as a viewer that locks the file: not worth a training run.
            runner.logger.warning(f'Could not write {path}: {error}')
        self._drawn_at, self._stale = time.monotonic(), False


def _plot_history(history: dict[str, Curves], epochs: int) -> Figure:
    figure = Figure((12, 5), dpi=100, layout='constrained')
    losses, scores = figure.subplots(1, 2, sharex=True)
    for axes, category, marker in (
        (losses, 'losses', ''),
        (scores, 'scores', 'o'),
    ):
        for name, points in history[category].items():
            axes.plot(
                *zip(*points, strict=True),
                marker=marker if len(points) > 1 else 'o',
                markersize=4,
                label=f'{name} {points[-1][1]:.4g}',
                clip_on=False,
            )
        axes.set(xlabel='Epoch', xlim=(0, epochs))
        axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
        axes.grid(alpha=0.3)
        if history[category]:
            axes.legend(
                loc='upper center',
                bbox_to_anchor=(0.5, -0.15),
                ncols=2,
                frameon=False,
            )
    losses.set_title('Training loss')
    scores.set_title('Validation')
    return figure
