"""Detects top-level config variables that have no effect."""

import ast
from pathlib import Path
from typing import NoReturn

from mmengine.config import Config

from mmfacedet.config.tree import (
    is_mmyolo_file,
    iterate_dicts,
    list_config_files,
)
from mmfacedet.errors import InputError

# MMYOLO's top-level variables: the keys that take their values when they are
# in use, and the setting to change instead.
VARIABLES = {
    'anchors': ('base_sizes', 'model.bbox_head.prior_generator.base_sizes'),
    'base_lr': ('lr', 'optim_wrapper.optimizer.lr'),
    'data_root': ('data_root', '--data-root'),
    'deepen_factor': ('deepen_factor', 'it in model.backbone and model.neck'),
    'img_scale': (
        'img_scale scale size long_side',
        'train_dataloader.dataset.pipeline.0.size or --test-size',
    ),
    'max_epochs': ('max_epochs', 'train_cfg.max_epochs'),
    'train_batch_size_per_gpu': ('batch_size', 'train_dataloader.batch_size'),
    'train_num_workers': ('num_workers', 'train_dataloader.num_workers'),
    'widen_factor': ('widen_factor', 'it in backbone, neck and head_module'),
}


def raise_unused_variable(cfg: Config, name: str) -> NoReturn:
    raise InputError(
        f'{cfg.filename}: setting {name} has no effect on inherited '
        f'settings. Use {VARIABLES[name][1]}.'
    )


def validate_and_drop_variables(cfg: Config) -> None:
    """Raise for a variable that the user's files set and nothing uses.

    MMYOLO's own files are exempt. The variables are then removed, so that a
    saved copy of the config holds none that contradicts its settings.
    """
    unread_names: set[str] = set()
    for path in list_config_files(Path(cfg.filename)):
        if path.suffix == '.py' and not is_mmyolo_file(path):
            unread_names |= _find_unread_names(path)
    nodes = list(iterate_dicts([cfg[key] for key in cfg]))
    for name in [name for name in VARIABLES if name in cfg]:
        keys = VARIABLES[name][0].split()
        used_values = [node.get(key) for node in nodes for key in keys]
        if name in unread_names and cfg[name] not in used_values:
            raise_unused_variable(cfg, name)
        cfg.pop(name)


def _find_unread_names(path: Path) -> set[str]:
    """Return the names that a Python file assigns and never reads."""
    tree = ast.parse(path.read_bytes())
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    read_names = {n.id for n in names if isinstance(n.ctx, ast.Load)}
    return {node.id for node in names} - read_names
