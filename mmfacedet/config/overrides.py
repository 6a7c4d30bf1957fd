"""Parses ``--cfg-options``, and rejects keys that no component reads."""

import argparse
import ast
import difflib
import inspect
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from mmengine.config import Config, DictAction
from mmengine.registry import Registry
from mmengine.runner import Runner
from mmyolo import registry
from torch.utils.data import DataLoader

from mmfacedet.config.variables import VARIABLES, raise_unused_variable
from mmfacedet.errors import InputError

_RUNNER_KEYS = {
    *inspect.signature(Runner).parameters,
    *('activation_checkpointing', 'compile', 'efficient_conv_bn_eval'),
    *('find_unused_parameters', 'model_wrapper_cfg', 'sync_bn'),
    *('custom_imports', 'resume_from', 'runner_type', 'test_bfloat16'),
    *('tta_model', 'tta_pipeline'),
} - {'cfg'}
_LOADER_KEYS = {
    *inspect.signature(DataLoader).parameters,
    'num_batch_per_epoch',
}
INFERENCE_DEFAULT_KEYS = 'score_threshold', 'blur_score_threshold'
# The keys of the dicts that have no `type`, by their own key.
_UNTYPED_KEYS = {
    'train_dataloader': _LOADER_KEYS,
    'val_dataloader': _LOADER_KEYS,
    'test_dataloader': _LOADER_KEYS,
    'randomness': {'seed', 'diff_rank_seed', 'deterministic'},
    'auto_scale_lr': {'enable', 'base_batch_size'},
    'env_cfg': {'cudnn_benchmark', 'mp_cfg', 'dist_cfg', 'resource_limit'},
    'test_cfg': {
        *('min_bbox_size', 'yolox_style', 'max_per_img', 'nms_pre'),
        *('inference_defaults', 'class_names', 'class_logit_scale'),
    },
    'inference_defaults': set(INFERENCE_DEFAULT_KEYS),
}
# Builders consume these before they call a constructor.
_BUILDER_KEYS = {
    *('type', '_scope_', '_delete_', 'priority', 'requires_grad'),
    *('constructor', 'paramwise_cfg', 'batch_size_per_gpu'),
    'convert_to_iter_based',
}
_MODEL_PARTS = 'backbone', 'neck', 'bbox_head'


def parse_options(arguments: Sequence[str]) -> dict[str, Any]:
    """Parse ``KEY=VALUE`` as mmengine does, and ``dict(...)`` values too."""
    options = {}
    for argument in arguments:
        key, _, text = argument.partition('=')
        if 'dict(' in text:
            try:
                options[key] = _parse_literal(
                    ast.parse(text, mode='eval').body
                )
            except (SyntaxError, ValueError) as error:
                raise InputError(
                    f'--cfg-options {key}: {text!r} is not a Python literal. '
                    'Quote the argument, and the strings inside it.'
                ) from error
        else:
            parsed = argparse.Namespace()
            DictAction([], 'options')(None, parsed, [argument])
            options.update(parsed.options)
    return options


def apply_options(cfg: Config, options: dict[str, Any]) -> None:
    """Merge settings by dotted key.

    Raises:
        InputError: A key is unknown; the message suggests the nearest one.
    """
    original = cfg.to_dict()
    for key in options:
        if key in VARIABLES:
            raise_unused_variable(cfg, key)
        if key.partition('.')[0] not in _RUNNER_KEYS:
            paths = [*_list_paths(original), *_RUNNER_KEYS]
            raise _make_unknown_key_error(key, _find_nearest_path(key, paths))
    for key, value in options.items():
        try:
            cfg.merge_from_dict({key: value})
        except (KeyError, TypeError, IndexError) as error:
            raise InputError(f'--cfg-options {key}: {error}') from error
    for key in {key.partition('.')[0] for key in options}:
        _validate_new_keys(cfg[key], original.get(key), key)


def validate_model_parts(cfg: Config) -> None:
    """Raise if a backbone, neck or head has no class or lacks arguments."""
    for part in _MODEL_PARTS:
        node = cfg.get('model', {}).get(part)
        if not isinstance(node, dict):
            continue
        classes = _find_classes(node)
        if not classes:
            names = list(registry.MODELS.module_dict)
            nearest = _find_nearest(str(node.get('type')), names)
            raise InputError(
                f'model.{part}.type is {node.get("type")!r}, which is not '
                f'registered.{_format_suggestion(nearest)}'
            )
        missing = [
            name
            for name, p in inspect.signature(classes[0]).parameters.items()
            if p.default is p.empty
            and p.kind is p.POSITIONAL_OR_KEYWORD
            and name not in node
        ]
        if missing:
            raise InputError(
                f'model.{part}: {node["type"]} needs {", ".join(missing)}. '
                '_delete_=True drops the inherited values.'
            )


def _parse_literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and ast.unparse(node.func) == 'dict':
        if node.args or not all(item.arg for item in node.keywords):
            raise ValueError('dict() takes keyword arguments only')
        return {item.arg: _parse_literal(item.value) for item in node.keywords}
    if isinstance(node, (ast.List, ast.Tuple)):
        items = [_parse_literal(item) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    return ast.literal_eval(node)


def _validate_new_keys(node: Any, original: Any, path: str) -> None:
    """Check the keys at or below ``node`` that ``original`` does not have."""
    if isinstance(original, dict) and not (
        node is None or isinstance(node, (dict, list))
    ):
        raise InputError(
            f'--cfg-options {path}: expected dict(...), not {node!r}'
        )
    if isinstance(node, (list, tuple)):
        originals = dict(enumerate(original if type(original) is list else ()))
        for index, child in enumerate(node):
            _validate_new_keys(child, originals.get(index), f'{path}.{index}')
    if not isinstance(node, dict):
        return
    if not isinstance(original, dict):
        original = {}
    for key, child in node.items():
        if key not in original:
            _validate_key(key, node, original, path)
        _validate_new_keys(child, original.get(key), f'{path}.{key}')


def _validate_key(key: str, node: dict, original: dict, path: str) -> None:
    parameters, is_complete = _get_parameter_names(node)
    if 'type' not in node and path.rpartition('.')[2] in _UNTYPED_KEYS:
        parameters, is_complete = _UNTYPED_KEYS[path.rpartition('.')[2]], True
    if path == 'default_hooks':
        is_complete = not (isinstance(node[key], dict) and 'type' in node[key])
    known_keys = {*parameters, *original}
    if key in known_keys or key in _BUILDER_KEYS:
        return
    nearest = _find_nearest(key, known_keys, 0.6 if is_complete else 0.8)
    # Where the valid keys are not all known, only a near miss is an error.
    if is_complete or nearest:
        raise _make_unknown_key_error(
            f'{path}.{key}', nearest and f'{path}.{nearest}'
        )


def _find_classes(node: dict) -> list[Any]:
    """Return whatever any registry has under the node's ``type``."""
    name = node.get('type')
    if not isinstance(name, str):
        return [name] if name else []
    if '.' not in name and node.get('_scope_'):
        name = f'{node["_scope_"]}.{name}'
    registries = [
        r for r in vars(registry).values() if isinstance(r, Registry)
    ]
    matches = (r.get(name) for r in (registry.MODELS, *registries))
    return [match for match in matches if match]


def _get_parameter_names(node: dict) -> tuple[set[str], bool]:
    """Return a constructor's keywords, and whether it takes no others.

    ``**kwargs`` is assumed to reach the next constructor among the bases.
    """
    names: set[str] = set()
    for component in _find_classes(node)[:1]:
        for base in getattr(component, '__mro__', ())[:-1]:
            if '__init__' in vars(base):
                spec = inspect.getfullargspec(inspect.unwrap(base.__init__))
                names |= {*spec.args[1:], *spec.kwonlyargs}
                if not spec.varkw:
                    return names, True
    return names, False


def _list_paths(node: dict, prefix: str = '') -> Iterator[str]:
    for key, child in node.items():
        if prefix or key in _RUNNER_KEYS:
            yield f'{prefix}{key}'
            if isinstance(child, dict):
                yield from _list_paths(child, f'{prefix}{key}.')


def _find_nearest_path(key: str, paths: list[str]) -> str | None:
    """Match ``key`` with the end of each path: ``lr`` finds its optimiser."""
    depth = key.count('.') + 1
    by_suffix = {
        '.'.join(path.split('.')[-depth:]): path
        for path in sorted(paths, key=lambda path: -path.count('.'))
    }
    return by_suffix.get(_find_nearest(key, by_suffix) or '')


def _find_nearest(
    word: str, candidates: Collection[str], cutoff: float = 0.6
) -> str | None:
    matches = difflib.get_close_matches(word, candidates, 1, cutoff)
    return matches[0] if matches else None


def _format_suggestion(nearest: str | None) -> str:
    return f' Did you mean {nearest}?' if nearest else ''


def _make_unknown_key_error(key: str, nearest: str | None) -> InputError:
    return InputError(
        f'--cfg-options: {key} is not a setting.{_format_suggestion(nearest)}'
    )
