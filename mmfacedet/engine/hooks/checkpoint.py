"""Keeps a work directory resumable at all times."""

import re
import tempfile
from pathlib import Path

import torch
from mmengine.dist import is_main_process, master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmyolo.registry import HOOKS

from mmfacedet.checkpoint.files import to_plain
from mmfacedet.checkpoint.saving import build_format_meta, write_durably
from mmfacedet.errors import InputError

BEST = 'best_.*_'


def list_checkpoints(
    directory: str | Path, prefix: str = ''
) -> dict[Path, int]:
    """Map a directory's ``<prefix>epoch_N.pth`` files to N, oldest first.

    ``prefix`` is a regular expression, such as ``BEST``.
    """
    matches = [
        (int(match[1]), path)
        for path in Path(directory).glob('*.pth')
        if (match := re.fullmatch(rf'{prefix}epoch_(\d+)\.pth', path.name))
    ]
    return {path: epoch for epoch, path in sorted(matches)}


@HOOKS.register_module()
class FaceCheckpointHook(Hook):
    """Writes the files of mmengine's ``CheckpointHook``, in a safe order.

    That hook deletes the old checkpoint before it writes the new one, in
    place. Here each file is renamed atomically, and older ones are deleted
    after that. Checkpoints of another run in the same directory are moved to
    a ``previous_*`` directory, never overwritten.

    Args:
        interval: Epochs between checkpoints. The last epoch and each
            validated one are saved too.
        max_keep_ckpts: How many to keep; -1 keeps all.
        save_best: The metric that chooses the best checkpoint, if any;
            ``'auto'`` is the first one. That file holds only the weights.
        rule: Whether ``'greater'`` or ``'less'`` is better.
    """

    priority = 'VERY_LOW'

    def __init__(
        self,
        interval: int = 1,
        max_keep_ckpts: int = 2,
        save_best: str | None = None,
        rule: str = 'greater',
    ) -> None:
        if rule not in ('greater', 'less'):
            raise InputError(f'rule is greater or less, not {rule!r}')
        self.interval = interval
        self.max_keep_ckpts = max_keep_ckpts
        self.save_best = save_best
        self.sign = 1 if rule == 'greater' else -1
        self.best: dict = {}
        self._resumed: dict = {}
        # The names of this run's checkpoints, oldest first. No other file is
        # ever deleted.
        self._file_names: list[str] = []

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if runner._resume:
            self._resumed = checkpoint['meta']

    def before_train(self, runner: Runner) -> None:
        directory = Path(runner.work_dir).resolve()
        continues = bool(self._resumed) and (
            Path(runner._load_from).resolve().parent == directory
        )
        if continues:
            self.best = self._resumed['best']
            # Release 0.1 did not record the names.
            names = self._resumed.get('files') or [
                self.best.get('file'),
                f'epoch_{runner.epoch}.pth',
            ]
            # Names from a file may only select checkpoints in this directory.
            saved = list_checkpoints(directory, f'(?:{BEST})?')
            self._file_names = [p.name for p in saved if p.name in names]
        self._archive_checkpoints(
            runner, after_epoch=runner.epoch if continues else -1
        )
        if self._resumed.get('awaits_validation') and runner.val_loop:
            runner.val_loop.run()

    def after_train_epoch(self, runner: Runner) -> None:
        loop, epoch = runner.train_loop, runner.epoch + 1
        last = epoch == runner.max_epochs
        validates = (
            runner.val_loop is not None
            and epoch >= loop.val_begin
            and (last or epoch % loop.val_interval == 0)
        )
        if last or validates or self.every_n_epochs(runner, self.interval):
            self._save_epoch(runner, epoch, awaits_validation=validates)

    def after_val_epoch(self, runner: Runner, metrics: dict) -> None:
        if runner.message_hub.get_info('max_epochs') is None:
            return  # Validation outside a training run.
        if self.save_best:
            self._update_best(runner, self.save_best, metrics)
        self._save_epoch(runner, runner.epoch, awaits_validation=False)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        weights = checkpoint['state_dict'].values()
        if not all(torch.isfinite(tensor).all() for tensor in weights):
            raise FloatingPointError(
                f'The weights are not finite after iteration {runner.iter}, '
                'so they were not saved. Lower optim_wrapper.optimizer.lr.'
            )
        if 'optimizer' not in checkpoint:
            checkpoint.pop('ema_state_dict', None)
        # The log history is in the log files, and cannot be read back safely.
        checkpoint['message_hub'] = dict(
            log_scalars={}, runtime_info={}, resumed_keys={}
        )
        checkpoint['meta'].update(build_format_meta(runner.cfg.get('model')))
        checkpoint.update(to_plain(checkpoint))

    def _update_best(self, runner: Runner, key: str, metrics: dict) -> None:
        if key == 'auto':
            key = next(iter(metrics), key)
        if key not in metrics:
            raise InputError(
                f'default_hooks.checkpoint.save_best is {key!r}, but '
                f'validation gives {", ".join(metrics) or "nothing"}'
            )
        score = metrics[key]
        if not self.best or self.sign * (score - self.best['score']) > 0:
            name = f'best_{key.replace("/", "_")}_epoch_{runner.epoch}.pth'
            self.best = dict(score=score, file=name)
            self._write_checkpoint(
                runner, name, dict(epoch=runner.epoch), False
            )
            runner.logger.info(f'Best {key} so far, {score:.4f}: {name}')

    @master_only
    def _save_epoch(
        self, runner: Runner, epoch: int, awaits_validation: bool
    ) -> None:
        directory, name = Path(runner.work_dir), f'epoch_{epoch}.pth'
        meta = dict(epoch=epoch, awaits_validation=awaits_validation)
        self._write_checkpoint(runner, name, meta, True)
        with write_durably(directory / 'last_checkpoint') as temporary_path:
            temporary_path.write_text(
                str(directory / name), 'utf-8', 'surrogateescape'
            )

        epoch_names = [n for n in self._file_names if n.startswith('epoch_')]
        if self.max_keep_ckpts > 0:
            epoch_names = epoch_names[-self.max_keep_ckpts :]
        kept_names = {*epoch_names, self.best.get('file')}
        for outdated_name in set(self._file_names) - kept_names:
            (directory / outdated_name).unlink(missing_ok=True)
            self._file_names.remove(outdated_name)

    @master_only
    def _write_checkpoint(
        self, runner: Runner, name: str, meta: dict, resumable: bool
    ) -> None:
        if name not in self._file_names:
            self._file_names.append(name)
        meta = dict(
            meta, iter=runner.iter, best=self.best, files=self._file_names
        )
        has_schedulers = bool(runner.param_schedulers)
        with write_durably(Path(runner.work_dir, name)) as temporary_path:
            runner.save_checkpoint(
                runner.work_dir,
                temporary_path.name,
                save_optimizer=resumable,
                save_param_scheduler=resumable and has_schedulers,
                meta=meta,
            )

    def _archive_checkpoints(self, runner: Runner, after_epoch: int) -> None:
        """Archive the checkpoints that this run might replace or delete."""
        saved = list_checkpoints(runner.work_dir, f'(?:{BEST})?')
        foreign_paths = [
            path for path, epoch in saved.items() if epoch > after_epoch
        ]
        pointer = Path(runner.work_dir, 'last_checkpoint')
        if after_epoch < 0 and pointer.exists():
            foreign_paths.append(pointer)
        if foreign_paths and is_main_process():
            archive_directory = tempfile.mkdtemp(
                prefix='previous_', dir=runner.work_dir
            )
            for path in foreign_paths:
                path.rename(Path(archive_directory, path.name))
            runner.logger.warning(
                f'Moved {len(foreign_paths)} files of an earlier run to '
                f'{archive_directory}. To continue a run, pass --resume.'
            )
