"""mmengine's runner, with safe loading and without its need for a GPU."""

import atexit
import copy
import logging
import os
from pathlib import Path
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import get_rank, is_distributed, is_main_process
from mmengine.logging import MMLogger
from mmengine.model import (
    BaseTTAModel,
    MMDistributedDataParallel,
    is_model_wrapper,
)
from mmengine.runner import (
    BaseLoop,
    EpochBasedTrainLoop,
    Runner,
    set_random_seed,
)
from mmengine.utils import digit_version
from mmyolo.registry import RUNNERS
from torch import nn
from torch.utils.data import DataLoader

from mmfacedet.checkpoint.files import FORMAT_KEY, read_checkpoint
from mmfacedet.checkpoint.loading import select_weights
from mmfacedet.engine.hooks.checkpoint import list_checkpoints
from mmfacedet.engine.optimizers.precision import uses_grad_scaler
from mmfacedet.engine.optimizers.weight_decay import (
    has_batch_weight_decay,
    scale_weight_decay,
)
from mmfacedet.engine.seeding import seed_each_sample
from mmfacedet.engine.work_directory import (
    create_log_directory,
    lock_work_directory,
    write_run_file,
)
from mmfacedet.errors import InputError
from mmfacedet.models.classes import expand_class_weights, get_class_names

_FUSABLE = ('SGD', 'AdamW', 'MuonAdamW')
_CAN_FUSE = digit_version(torch.__version__) >= digit_version('2.6')
# How mmengine's environment, config, hook and parameter listings begin.
_PREAMBLE_PREFIXES = (
    f'\n{"-" * 60}\nSystem environment:',
    'Config:\n',
    'Hooks will be executed',
    'paramwise_options',
)


@RUNNERS.register_module()
class FaceRunner(Runner):
    """Loads checkpoints without running code, and resumes exactly."""

    _resume: bool
    _has_loaded: bool
    _timestamp: str

    @property
    def detector(self) -> nn.Module:
        """The model inside any distributed or test-time wrapper."""
        model = self.model
        while is_model_wrapper(model) or isinstance(model, BaseTTAModel):
            model = model.module
        return model

    def setup_env(self, env_cfg: dict) -> None:
        # mmengine's PyTorch launcher picks a GPU even if there is none.
        on_cpu = self.launcher == 'pytorch' and get_device() == 'cpu'
        if on_cpu and not is_distributed():
            torch.distributed.init_process_group('gloo')
        super().setup_env(env_cfg)
        if self.distributed:
            atexit.register(_destroy_process_group)
        self._timestamp = create_log_directory(self.work_dir, self._timestamp)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        """Build a logger that writes the preamble only to the log file."""
        logger = super().build_logger(*args, **kwargs)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(_is_console_record)
        return logger

    def dump_config(self) -> None:
        """Save the config with the log, where it can replace nothing."""
        if is_main_process():
            name = Path(self.cfg.filename or f'{self.timestamp}.py').name
            self._config_path = Path(self.log_dir, name)
            self.cfg.dump(str(self._config_path))

    def train(self) -> nn.Module:
        """Lock the work directory, save the config in it, and train."""
        with lock_work_directory(self.work_dir):
            if is_main_process():
                path = Path(self.work_dir, self._config_path.name)
                # The run's input stays as it is, whoever wrote it.
                if path.resolve() != Path(self.cfg.filename or '').resolve():
                    content = self._config_path.read_bytes()
                    write_run_file(self, path.name, content)
            return super().train()

    def wrap_model(
        self, model_wrapper_cfg: dict | None, model: nn.Module
    ) -> nn.Module:
        if self.distributed and get_device() == 'cpu':
            return MMDistributedDataParallel(model, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        """Scale YOLOv5's weight decay, and fuse the optimiser's step.

        A ``GradScaler`` leaves unscaling and skipping to a fused optimiser, so
        it gets an unfused one. Fused SGD keeps uninitialised momentum if its
        first step is skipped, and ``MuonAdamW`` would apply scaled or infinite
        gradients.
        """
        if isinstance(optim_wrapper, dict) and 'optimizer' in optim_wrapper:
            optim_wrapper = copy.deepcopy(optim_wrapper)
            optimizer = optim_wrapper['optimizer']
            if has_batch_weight_decay(optim_wrapper):
                self._scale_weight_decay(optim_wrapper)
            if uses_grad_scaler(optim_wrapper):
                optimizer.pop('fused', None)
            elif optimizer.get('type') in _FUSABLE and _CAN_FUSE:
                optimizer.setdefault('fused', True)
        return super().build_optim_wrapper(optim_wrapper)

    def _scale_weight_decay(self, optim_wrapper: dict) -> None:
        loader_cfg = self.cfg.get('train_dataloader') or {}
        batch_size = loader_cfg.get('batch_size', 1) * self.world_size
        weight_decay = scale_weight_decay(optim_wrapper, batch_size)
        self.logger.info(
            f'Scaled weight_decay to {weight_decay:g} for a total batch size '
            f'of {batch_size}'
        )

    @staticmethod
    def build_dataloader(
        dataloader: DataLoader | dict,
        seed: int | None = None,
        diff_rank_seed: bool = False,
    ) -> DataLoader:
        """Build a loader with no more workers than the machine has cores."""
        if isinstance(dataloader, dict):
            core_count = os.cpu_count() or 1
            worker_count = min(dataloader.get('num_workers', 0), core_count)
            dataloader = dict(dataloader, num_workers=worker_count)
            if not worker_count:
                dataloader['persistent_workers'] = False
            if get_device() == 'cpu':
                dataloader['pin_memory'] = False
        return Runner.build_dataloader(dataloader, seed, diff_rank_seed)

    def build_train_loop(self, loop: BaseLoop | dict) -> BaseLoop:
        built = super().build_train_loop(loop)
        if built is not loop and isinstance(built, EpochBasedTrainLoop):
            self._check_class_names(built.dataloader.dataset)
            seed_each_sample(built.dataloader, self)
        return built

    def _check_class_names(self, dataset: Any) -> None:
        names = get_class_names(getattr(self.detector, 'bbox_head', None))
        if names and names != tuple(dataset.metainfo['classes']):
            raise InputError(
                f'The model has the classes {", ".join(names)}, but the '
                f'training data have {", ".join(dataset.metainfo["classes"])}.'
            )

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if fn_name == 'before_train_epoch':
            # An epoch draws the same numbers whether or not it was resumed.
            offset = self.epoch * self.world_size + get_rank()
            set_random_seed((self.seed + offset) % 2**32)
        super().call_hook(fn_name, **kwargs)

    def load_or_resume(self) -> None:
        """Resume from the newest checkpoint, unless ``resume_from`` is set.

        Where there is none yet, the run starts as it did the first time.
        """
        if self._resume and not self._has_loaded:
            checkpoint_paths = list(list_checkpoints(self.work_dir))
            resume_path = self.cfg.get('resume_from')
            if resume_path or checkpoint_paths:
                self._load_from = resume_path or str(checkpoint_paths[-1])
            else:
                self.logger.info('No checkpoint to resume from yet.')
                self._resume = False
        super().load_or_resume()

    def resume(self, filename: str, **kwargs: Any) -> None:
        super().resume(filename, **kwargs)
        # The sampler was built before the run's own seed was known.
        self.train_dataloader.sampler.seed = self.seed

    def load_checkpoint(
        self, filename: str, map_location: Any = 'cpu', strict: bool = False
    ) -> dict:
        """Load all weights if ``strict`` or resuming, else those that match.

        Tensors are read to the CPU whatever ``map_location`` says, and copied
        to the model's device from there.
        """
        checkpoint = read_checkpoint(filename)
        if self._resume and not (
            'optimizer' in checkpoint and FORMAT_KEY in checkpoint['meta']
        ):
            raise InputError(
                f'{filename}: only an epoch_N.pth of mmfacedet can be '
                'resumed. To start from these weights, pass --cfg-options '
                f'load_from={filename}.'
            )
        model_state = self.detector.state_dict()
        weights, strict = checkpoint['state_dict'], strict or self._resume
        if not strict:
            weights = expand_class_weights(self.detector, weights)
        matching_state = select_weights(
            self.detector, weights, filename, strict
        )
        checkpoint['state_dict'] = {**model_state, **matching_state}
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        self.detector.load_state_dict(checkpoint['state_dict'])
        self._has_loaded = True
        self.logger.info(
            f"Loaded {len(matching_state)} of the model's {len(model_state)} "
            f'tensors from {filename}'
        )
        return checkpoint


def _destroy_process_group() -> None:
    """Stop the group's threads, which can abort a finalising interpreter."""
    if is_distributed():
        torch.distributed.destroy_process_group()


def _is_console_record(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith(_PREAMBLE_PREFIXES)
