"""Adapts MMYOLO's COCO configs to face data and to ``FaceRunner``.

A setting that the user's config has changed from MMYOLO's value is kept.
"""

from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict

from mmfacedet.config.tree import (
    is_mmyolo_file,
    iterate_dicts,
    list_config_files,
)
from mmfacedet.formats.annotations.detection import is_custom_dataset
from mmfacedet.shipped import CONFIG_DIR

_LOCATION_KEYS = 'type', 'data_root', 'ann_file'
_CHECKPOINT_KEYS = {'interval', 'max_keep_ckpts', 'save_best', 'rule'}


def adapt_mmyolo_config(
    cfg: Config, option_keys: set[str], data_root: str | Path | None
) -> None:
    """Adapt ``cfg`` if it inherits an MMYOLO detector and none of ours.

    Args:
        option_keys: The dotted keys that ``--cfg-options`` will set.
        data_root: The directory that will replace the config's.
    """
    if cfg.get('runner_type') == 'FaceRunner':
        return
    files = list_config_files(Path(cfg.filename))
    bases = map(Config.fromfile, filter(is_mmyolo_file, files))
    upstream = next(filter(_is_yolo_detector, bases), None)
    if upstream is None or not cfg.get('train_dataloader'):
        return
    dataset = cfg.train_dataloader.dataset
    uses_coco = 'ann_file' in dataset and not any(
        dataset.get(key) != upstream.train_dataloader.dataset.get(key)
        or f'train_dataloader.dataset.{key}' in option_keys
        for key in _LOCATION_KEYS
    )
    _adapt_runtime(cfg, upstream)
    if uses_coco and not _keeps_coco_dataset(dataset, data_root):
        defaults = Config.fromfile(CONFIG_DIR / '_base_/widerface.py')
        _adapt_data(cfg, upstream, defaults)
        _adapt_model(cfg.model, upstream.model, defaults.model)


def _keeps_coco_dataset(
    dataset: ConfigDict, data_root: str | Path | None
) -> bool:
    """Return whether MMYOLO's annotation file exists, and is no face data."""
    root = Path(data_root or dataset.get('data_root', '')).expanduser()
    return (root / dataset.ann_file).is_file() and not (
        data_root and is_custom_dataset(data_root)
    )


def _is_yolo_detector(cfg: Config) -> bool:
    return cfg.get('model', {}).get('type') == 'YOLODetector'


def _adapt_runtime(cfg: Config, upstream: Config) -> None:
    cfg.runner_type = 'FaceRunner'
    modules = cfg.get('custom_imports', {}).get('imports', [])
    modules = [modules] if isinstance(modules, str) else modules
    cfg.custom_imports = dict(imports=[*modules, 'mmfacedet.engine'])
    nodes = list(iterate_dicts([cfg[key] for key in cfg]))
    for node in nodes:
        # mmengine adds this to inherited dicts. It is the default scope, and
        # it would reach a collate function as an argument.
        if node.get('_scope_') == 'mmyolo':
            del node['_scope_']
    # MMYOLO's rare blur and grey steps need an obsolete albumentations.
    albu_steps = upstream.get('albu_train_transforms')
    for node in nodes:
        for key in node.keys() & {'pipeline', 'switch_pipeline'}:
            node[key] = [
                step
                for step in node[key]
                if not albu_steps or step.get('transforms') != albu_steps
            ]

    loader = cfg.train_dataloader
    if any(node.get('type') == 'PackFaces' for node in iterate_dicts(loader)):
        loader.collate_fn = dict(type='face_collate')
        # MMYOLO's last-epochs pipeline would undo the user's.
        cfg.custom_hooks = [
            hook
            for hook in cfg.get('custom_hooks', [])
            if hook.get('switch_pipeline', [{'type': 'PackFaces'}])[-1][
                'type'
            ].endswith('PackFaces')
        ]
    hooks = cfg.default_hooks
    hooks.finite_loss = hooks.get('finite_loss', dict(type='FiniteLossHook'))
    hooks.curves = hooks.get('curves', dict(type='CurvesHook'))
    checkpoint = hooks.get('checkpoint') or {}
    if checkpoint.get('type') == 'CheckpointHook' and (
        checkpoint.keys() - {'type'} <= _CHECKPOINT_KEYS
    ):
        checkpoint['type'] = 'FaceCheckpointHook'
    _adapt_schedule(cfg, hooks.get('param_scheduler') or {})


def _adapt_schedule(cfg: Config, hook: dict) -> None:
    """Make YOLOv5's and the short recipe's schedule follow max_epochs."""
    if 'scheduler_type' in hook and hook['type'] in (
        'YOLOv5ParamSchedulerHook',
        'ParamSchedulerHook',
    ):
        hook['type'] = 'FaceScheduleHook'
        hook.pop('max_epochs', None)
        if 'warmup_mim_iter' in hook:
            hook['warmup_min_iters'] = hook.pop('warmup_mim_iter')
        cfg.param_scheduler = None


def _adapt_data(cfg: Config, upstream: Config, defaults: Config) -> None:
    pipeline = cfg.train_dataloader.dataset.pipeline
    dataset = defaults.train_dataloader.dataset
    if (
        cfg.train_dataloader.get('collate_fn', {}).get('type')
        != 'face_collate'
    ):
        dataset.cache_gb = 0  # Only our transforms read the cache.
    cfg.train_dataloader.dataset = ConfigDict(dataset, pipeline=pipeline)
    for split in 'val', 'test':
        key = f'{split}_dataloader'
        if not cfg.get(key):
            continue
        pipeline = cfg[key].dataset.pipeline
        cfg[key].dataset = defaults[key].dataset
        if not _is_unchanged(pipeline, upstream[key].dataset.pipeline):
            cfg[key].dataset.pipeline = pipeline
        cfg[f'{split}_evaluator'] = defaults[f'{split}_evaluator']
    cfg.tta_model, cfg.tta_pipeline = defaults.tta_model, defaults.tta_pipeline
    checkpoint = cfg.default_hooks.get('checkpoint') or {}
    if checkpoint.get('save_best', 'auto') == 'auto':
        best_metric = defaults.default_hooks.checkpoint.save_best
        checkpoint.update(save_best=best_metric, rule='greater')


def _adapt_model(
    model: ConfigDict, upstream: ConfigDict, defaults: ConfigDict
) -> None:
    for node in iterate_dicts(model):
        if 'num_classes' in node:
            node.num_classes = 1
    if model.type == 'YOLODetector':
        model.type = defaults.type
    preprocessor = model.data_preprocessor
    if preprocessor.type == 'YOLOv5DetDataPreprocessor':
        preprocessor.type = defaults.data_preprocessor.type
    strides = model.bbox_head.head_module.get('featmap_strides', [32])
    preprocessor.setdefault('pad_size_divisor', max(strides))
    for key, value in defaults.test_cfg.items():
        if _is_unchanged(model.test_cfg.get(key), upstream.test_cfg.get(key)):
            model.test_cfg[key] = value


def _is_unchanged(value: Any, upstream_value: Any) -> bool:
    """Compare, ignoring the ``_scope_`` keys that inheritance adds."""
    return _drop_scopes(value) == _drop_scopes(upstream_value)


def _drop_scopes(node: Any) -> Any:
    if isinstance(node, dict):
        return {k: _drop_scopes(v) for k, v in node.items() if k != '_scope_'}
    return list(map(_drop_scopes, node)) if isinstance(node, list) else node
