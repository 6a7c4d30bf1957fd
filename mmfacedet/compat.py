"""Every adaptation that OpenMMLab's last releases need on a current stack.

Importing this module applies them, in memory only. It must come before
``mmdet`` and ``mmyolo``, so each subpackage that uses those imports it first.
"""

import functools
import importlib
import importlib.machinery
import importlib.util
import pkgutil
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn
from unittest import mock

import mmcv
import torch
import torchvision
from mmengine.config import Config
from mmengine.utils import digit_version

from mmfacedet.shipped import CONFIG_DIR, get_mmyolo_config_dir


class _LiteOps(types.ModuleType):
    """A stub of ``mmcv._ext``, which mmcv-lite lacks.

    ``mmcv.ops`` asks for every op on import, and mmdet imports ``mmcv.ops``.
    YOLO calls only ``nms``.
    """

    @staticmethod
    def nms(
        boxes: torch.Tensor,
        scores: torch.Tensor,
        iou_threshold: float,
        offset: int,
    ) -> torch.Tensor:
        if offset:
            boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
        return torchvision.ops.nms(boxes, scores, iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith('__'):
            raise AttributeError(name)

        def raise_missing_op(*args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(
                f"mmcv-lite has no op '{name}'. Replace it with a compiled "
                'mmcv: pip uninstall mmcv-lite, then follow "Compiled mmcv" '
                'in docs/install.md.'
            )

        return raise_missing_op


def has_compiled_ops() -> bool:
    """Tell whether mmcv's own ops run, rather than the stub."""
    return not isinstance(importlib.import_module('mmcv._ext'), _LiteOps)


def _install_ops_stub() -> None:
    if importlib.util.find_spec('mmcv._ext') is None:
        ops = _LiteOps('mmcv._ext')
        ops.__spec__ = importlib.machinery.ModuleSpec(ops.__name__, None)
        sys.modules[ops.__name__] = ops


def _find_loader(module_name: str) -> object | None:
    spec = importlib.util.find_spec(module_name)
    return spec.loader if spec else None


def _restore_find_loader() -> None:
    """mmengine and mmcv call this function, which Python 3.14 removed."""
    vars(pkgutil).setdefault('find_loader', _find_loader)


def _pass_version_bounds() -> None:
    """mmyolo rejects mmcv 2.1 and mmdet rejects 2.2; both work with them."""
    newer = digit_version('2.1.0') <= digit_version(mmcv.__version__)
    if newer and digit_version(mmcv.__version__) < digit_version('2.3.0'):
        with mock.patch.object(mmcv, '__version__', '2.0.1'):
            importlib.import_module('mmyolo')


def _resolve_config_prefixes() -> None:
    """Let ``_base_`` name ``mmfacedet::``, which mmengine's table lacks.

    ``mmyolo::`` takes the same way, which spares the import of the slow and
    deprecated ``pkg_resources``. Our configs have no scope of their own.
    """
    roots = {'mmfacedet': CONFIG_DIR, 'mmyolo': get_mmyolo_config_dir()}
    upstream_locate = Config._get_cfg_path

    def locate_base(base: str, filename: str) -> tuple[str, str | None]:
        package, prefixed, name = base.partition('::')
        if prefixed and package in roots:
            scope = 'mmyolo' if package == 'mmyolo' else None
            return str(roots[package] / name), scope
        return upstream_locate(base, filename)

    Config._get_cfg_path = staticmethod(locate_base)


def _cache_config_formatting() -> None:
    """mmengine formats one config for each log, dump and checkpoint.

    Each time, yapf takes about a second.
    """
    module = importlib.import_module('mmengine.config.config')
    format_code = module.FormatCode

    @functools.lru_cache(maxsize=8)
    def format_cached(text: str, **style: Any) -> tuple[str, bool]:
        return format_code(text, style_config=style)

    vars(module)['FormatCode'] = lambda text, style_config, **_: format_cached(
        text, **style_config
    )


_restore_find_loader()
_install_ops_stub()
_pass_version_bounds()
_resolve_config_prefixes()
_cache_config_formatting()
