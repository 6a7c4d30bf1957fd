"""Applies the short recipe or another width to any config."""

from mmengine.config import Config

from mmfacedet.config.tree import iterate_dicts
from mmfacedet.errors import InputError
from mmfacedet.shipped import CONFIG_DIR

# Objectness is a mean over the priors, and a crop has fewer of them.
_SHORT_OBJECTNESS_FACTOR = 0.35


def apply_short_recipe(cfg: Config) -> None:
    """Merge ``_base_/short.py``, as the configs in ``short/`` do.

    Arguments of ``FaceMosaic`` that the recipe does not set are kept.
    """
    recipe = Config.fromfile(CONFIG_DIR / '_base_/short.py').short
    pipeline = recipe.train_dataloader.dataset.pipeline
    for node in iterate_dicts(cfg.get('train_dataloader')):
        if node.get('type') == 'FaceMosaic':
            pipeline[0] = {**node, **pipeline[0]}
    cfg.merge_from_dict(recipe, allow_list_keys=False)
    head = cfg.model.get('bbox_head', {})
    if 'base_sizes' in head.get('prior_generator', {}) and 'loss_obj' in head:
        weight = head.loss_obj.get('loss_weight', 1.0)
        head.loss_obj.loss_weight = round(weight * _SHORT_OBJECTNESS_FACTOR, 9)


def set_width(cfg: Config, width: float) -> None:
    """Set every ``widen_factor`` of the model."""
    nodes = [n for n in iterate_dicts(cfg.model) if 'widen_factor' in n]
    if not nodes:
        raise InputError(f'{cfg.filename}: --width needs a widen_factor')
    for node in nodes:
        node.widen_factor = width
