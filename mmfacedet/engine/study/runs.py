"""Trains and scores one config with one seed, and stores the scores.

A directory's name holds a digest of the settings that affect training, and a
score file's name one of those that affect testing. So a changed config never
reuses an outdated result, and equal configs share their runs.
"""

import copy
import gc
import hashlib
import json
import time
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmfacedet.config.tree import iterate_dicts
from mmfacedet.engine.hooks.checkpoint import list_checkpoints
from mmfacedet.engine.test import test
from mmfacedet.engine.train import train
from mmfacedet.errors import InputError
from mmfacedet.media.atomic import atomic_write

# These settings affect speed or logging, and no result.
_NEUTRAL_KEYS = (
    *('work_dir', 'num_workers', 'persistent_workers', 'pin_memory'),
    *('cache_gb', 'log_level', 'log_processor', 'visualizer'),
)


class ConfigRuns:
    """The runs of one config, in ``<name>-<digest>/seed_N`` directories.

    Args:
        name: The label of the config's table row.
        cfg: A config with an epoch-based training loop. It is not changed.
        study_directory: The parent directory of all configs' runs.
    """

    def __init__(self, name: str, cfg: Config, study_directory: Path) -> None:
        if not (cfg.get('train_cfg') or {}).get('max_epochs'):
            raise InputError(f'{name}: a study needs train_cfg.max_epochs')
        self.name, self.cfg = name, copy.deepcopy(cfg)
        # The last epoch is scored, so validation selects no checkpoint.
        self.cfg.val_cfg = None
        self.cfg.val_dataloader = self.cfg.val_evaluator = None
        self._study_directory = study_directory
        self._train_digest, self._test_digest = _compute_digests(self.cfg)

    def get_run_directory(self, seed: int) -> Path:
        suffix = f'-{self._train_digest}'
        existing = sorted(self._study_directory.glob(f'*{suffix}'))
        default = self._study_directory / f'{self.name}{suffix}'
        return next(iter(existing), default) / f'seed_{seed}'

    def read_scores(self, seed: int) -> dict[str, float] | None:
        """Return a finished run's metrics, or None."""
        path = self._get_score_path(seed)
        if not path.is_file():
            return None
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(
                f'{path}: invalid JSON ({error}). Delete it to score again.'
            ) from error

    def complete_run(self, seed: int) -> None:
        """Train from the newest checkpoint to the last epoch, and score it."""
        directory = self.get_run_directory(seed)
        checkpoint = directory / f'epoch_{self.cfg.train_cfg.max_epochs}.pth'
        if checkpoint not in list_checkpoints(directory):
            train(self._build_run_config(seed), resume=True)
            # The runner's reference cycles hold the image cache.
            gc.collect()
        scores = test(self._build_run_config(seed), checkpoint)
        gc.collect()
        with atomic_write(self._get_score_path(seed)) as temporary_path:
            temporary_path.write_text(json.dumps(scores, default=float))

    def _get_score_path(self, seed: int) -> Path:
        name = f'scores-{self._test_digest}.json'
        return self.get_run_directory(seed) / name

    def _build_run_config(self, seed: int) -> Config:
        cfg = copy.deepcopy(self.cfg)
        cfg.work_dir = str(self.get_run_directory(seed))
        # mmengine keeps one logger and visualizer per name and process.
        cfg.experiment_name = f'{self.name}_{seed}_{time.time_ns()}'
        if cfg.get('visualizer'):
            cfg.visualizer.name = cfg.experiment_name
        cfg.merge_from_dict({'randomness.seed': seed})
        return cfg


def _compute_digests(cfg: Config) -> tuple[str, str]:
    """Return digests of the training settings and of the test settings."""
    settings = cfg.to_dict()
    for node in iterate_dicts(settings):
        for key in _NEUTRAL_KEYS:
            node.pop(key, None)
    test_settings = {
        key: settings.pop(key)
        for key in list(settings)
        if key.startswith(('test_', 'tta_'))
    }
    test_settings['model'] = settings['model'].pop('test_cfg', None)
    return _compute_digest(settings), _compute_digest(test_settings)


def _compute_digest(settings: dict[str, Any]) -> str:
    text = json.dumps(settings, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:10]
