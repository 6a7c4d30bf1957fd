"""Reads a config and applies what the command line changes in it."""

from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict
from mmengine.registry import init_default_scope

from mmfacedet.config.mmyolo_configs import adapt_mmyolo_config
from mmfacedet.config.overrides import apply_options, validate_model_parts
from mmfacedet.config.recipes import apply_short_recipe, set_width
from mmfacedet.config.tree import iterate_dicts
from mmfacedet.config.variables import validate_and_drop_variables
from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.detection import is_custom_dataset, is_wider
from mmfacedet.formats.annotations.labels import SPLITS
from mmfacedet.shipped import find_config


def load_config(
    config: str | Path,
    options: dict[str, Any] | None = None,
    data_root: str | Path | None = None,
    dataset_options: dict[str, Any] | None = None,
    short: bool = False,
    width: float | None = None,
) -> Config:
    """Read a config file, or a shipped config by name.

    Args:
        options: Settings by dotted key, as ``--cfg-options`` takes them.
        data_root: Replaces the directory of every data set and metric. If it
            holds a custom data set, that replaces WIDER FACE.
        dataset_options: Arguments for each ``FaceFolderDataset``, such as
            ``classes``.
        short: Apply the short recipe, before ``options``.
        width: Replaces each ``widen_factor``, before ``options``.
    """
    path = find_config(config)
    cfg = Config.fromfile(path)
    options = options or {}
    init_default_scope(cfg.get('default_scope', 'mmyolo'))
    validate_and_drop_variables(cfg)
    if short:
        apply_short_recipe(cfg)
    if width is not None:
        set_width(cfg, width)
    adapt_mmyolo_config(cfg, set(options), data_root)
    if data_root is not None:
        set_data_root(cfg, data_root)
        wider_layout = any(key.endswith('.ann_file') for key in options)
        if not wider_layout and is_custom_dataset(data_root):
            use_custom_dataset(cfg)
        elif is_wider(str(Path(data_root).expanduser())):
            use_widerface(cfg)
    apply_options(cfg, options)
    validate_model_parts(cfg)
    set_dataset_options(cfg, dataset_options or {})
    cfg.setdefault('work_dir', str(Path('work_dirs', path.stem)))
    return cfg


def set_data_root(cfg: Config, data_root: str | Path) -> None:
    parts = [cfg[k] for k in cfg if k.endswith(('_dataloader', '_evaluator'))]
    for node in iterate_dicts(parts):
        for key in node.keys() & {'data_root', 'gt_dir'}:
            node[key] = str(Path(data_root).expanduser())


def use_custom_dataset(cfg: Config) -> None:
    """Read and score any format where the config has WIDER FACE's layout.

    A data set that names its own ``ann_file`` is left as it is.
    """
    head = cfg.model.get('bbox_head', {}).get('head_module', {})
    for split in SPLITS:
        nodes = _find_datasets(
            cfg.get(f'{split}_dataloader'), 'WiderFaceDataset'
        )
        nodes = [node for node in nodes if 'ann_file' not in node]
        for node in nodes:
            for key in 'landmark_file', 'subset', 'extra_ann_file':
                node.pop(key, None)
            node.update(type='FaceFolderDataset', split=split)
            if head.get('landmarks'):
                node.landmarks = True
        if not nodes:
            continue
        # A small set may not fill one batch.
        cfg[f'{split}_dataloader'].drop_last = False
        if split != 'train':
            cfg[f'{split}_evaluator'] = dict(type='FaceCocoMetric')
        hook = cfg.get('default_hooks', {}).get('checkpoint') or {}
        if split == 'val' and hook.get('save_best'):
            hook.update(save_best='coco/ap50_95', rule='greater')


def use_widerface(cfg: Config) -> None:
    """Test on WIDER FACE's val with a config that was saved for other data."""
    loaders = [cfg.get(f'{split}_dataloader') for split in SPLITS]
    for node in _find_datasets(loaders, 'FaceFolderDataset'):
        for key in 'classes', 'class_names', 'format':
            node.pop(key, None)
    for node in _find_datasets(
        cfg.get('test_dataloader'), 'FaceFolderDataset'
    ):
        for key in 'landmarks', 'val_share', 'seed', 'skip_faulty':
            node.pop(key, None)
        node.update(type='WiderFaceDataset', split='val')
        cfg.test_evaluator = dict(
            type='WiderFaceMetric', gt_dir=node.data_root
        )


def _find_datasets(node: Any, dataset_type: str) -> list[ConfigDict]:
    return [
        child
        for child in iterate_dicts(node)
        if child.get('type') == dataset_type
    ]


def set_dataset_options(cfg: Config, dataset_options: dict[str, Any]) -> None:
    """Pass arguments to every ``FaceFolderDataset``."""
    loaders = [cfg.get(f'{split}_dataloader') for split in SPLITS]
    nodes = _find_datasets(loaders, 'FaceFolderDataset')
    if dataset_options and not nodes:
        raise InputError(
            '--classes, --data-format and --skip-faulty need a --data-root '
            'with data of your own.'
        )
    for node in nodes:
        node.update(dataset_options)
