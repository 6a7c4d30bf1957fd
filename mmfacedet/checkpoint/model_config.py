"""The model config that a checkpoint stores, as plain data.

mmengine imports any dotted ``type`` and mmcv evaluates the NMS ``type``, so a
stored config is validated against the registered names before it is built.
"""

from pathlib import Path
from typing import Any

from mmdet import registry as mmdet_registry
from mmengine import registry as mmengine_registry
from mmengine.config import Config
from mmyolo import registry as mmyolo_registry

from mmfacedet import models  # noqa: F401
from mmfacedet.errors import InputError

MODEL_CONFIG_KEY = 'model_config'
# They name files, which mmengine would unpickle, on the training machine.
_INITIALISATION_KEYS = 'init_cfg', 'pretrained'
_SCOPES = 'mmyolo', 'mmdet', 'mmengine'
_NMS_TYPES = 'nms', 'soft_nms'
# The constructors of some other mmdet models load configs or checkpoints.
_MMDET_PACKAGES = tuple(
    f'mmdet.models.{name}.'
    for name in (
        *('backbones', 'data_preprocessors', 'layers'),
        *('losses', 'necks', 'task_modules'),
    )
)


def serialise_model_config(node: Any) -> Any:
    """Copy a model config as plain data, without its initialisation keys.

    Raises:
        TypeError: If it holds an object other than a container or a scalar.
    """
    if isinstance(node, dict):
        return {
            key: serialise_model_config(child)
            for key, child in node.items()
            if key not in _INITIALISATION_KEYS
        }
    if isinstance(node, (list, tuple)):
        children = [serialise_model_config(child) for child in node]
        return children if isinstance(node, list) else tuple(children)
    if node is None or isinstance(node, (str, int, float)):
        return node
    raise TypeError(f'a value of type {type(node).__name__} is not plain data')


def read_model_config(checkpoint: dict, source: str | Path) -> Config | None:
    """Return a config with the checkpoint's ``model``, if it stores one.

    Args:
        checkpoint: The result of ``read_checkpoint``.
        source: Its path or URL, for error messages.

    Raises:
        InputError: If the stored config is not plain data, or names a type or
            scope that is not a registered model component.
    """
    stored_config = checkpoint['meta'].get(MODEL_CONFIG_KEY)
    if stored_config is None:
        return None
    try:
        model_config = serialise_model_config(stored_config)
        if not isinstance(model_config, dict) or 'type' not in model_config:
            raise TypeError('model is not a dict with a type')
        _validate_names(model_config, 'model', _list_allowed_types())
    except (TypeError, ValueError) as error:
        raise InputError(
            f'{source}: its model config cannot be used: {error}. Pass the '
            'config file that it was trained with, and this checkpoint.'
        ) from error
    mmengine_registry.init_default_scope('mmyolo')
    return Config(dict(model=model_config))


def _list_allowed_types() -> list[str]:
    """Return each allowed ``type``, with and without a scope prefix."""
    names: set[str] = set()
    for package in mmyolo_registry, mmdet_registry, mmengine_registry:
        for registry in package.MODELS, package.TASK_UTILS:
            names.update(
                name
                for name, component in registry.module_dict.items()
                if not component.__module__.startswith('mmdet.')
                or component.__module__.startswith(_MMDET_PACKAGES)
            )
    scoped_names = [f'{scope}.{name}' for scope in _SCOPES for name in names]
    return [*names, *scoped_names, *_NMS_TYPES]


def _validate_names(node: Any, path: str, allowed_types: list[str]) -> None:
    if isinstance(node, (list, tuple)):
        node = dict(enumerate(node))
    if not isinstance(node, dict):
        return
    if 'type' in node and node['type'] not in allowed_types:
        raise ValueError(
            f'{path}.type is {node["type"]!r}, which is not a registered '
            'model component'
        )
    if '_scope_' in node and node['_scope_'] not in _SCOPES:
        raise ValueError(
            f'{path}._scope_ is {node["_scope_"]!r}, not one of '
            f'{", ".join(_SCOPES)}'
        )
    for key, child in node.items():
        _validate_names(child, f'{path}.{key}', allowed_types)
