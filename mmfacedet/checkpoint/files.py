"""The checkpoint format: tensors and plain data, read with weights_only.

Version 1 is mmengine's layout with ``meta['mmfacedet_format'] = 1``.
Version 2 adds ``meta['model_config']``, the config's ``model`` as plain data.
``meta['cfg']`` is text for people to read, and is never executed.
"""

import hashlib
import pickle
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.utils import digit_version

from mmfacedet.errors import InputError
from mmfacedet.shipped import WEIGHTS_DIR

FORMAT_KEY = 'mmfacedet_format'
FORMAT_VERSION = 2
_SHIPPED = 'mmfacedet::'
# Before it, CVE-2025-32434 and CVE-2026-24747 bypass weights_only=True.
_FIRST_SAFE_TORCH = '2.10'


def to_plain(value: Any) -> Any:
    """Rebuild nested data from the types that ``weights_only`` loading takes.

    Raises:
        TypeError: For anything else, so that no unreadable file is written.
    """
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    if isinstance(value, torch.Tensor):
        return value.cpu()
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [to_plain(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise TypeError(f'a checkpoint cannot hold a {type(value).__name__}')


def read_checkpoint(source: str | Path) -> dict:
    """Read our checkpoint or MMYOLO's, from a path or an http(s) URL.

    ``mmfacedet::facedet_nano.pth`` is the shipped one, wherever it is
    installed.

    Returns:
        At least ``state_dict`` and ``meta``, with tensors on the CPU.
    """
    path = _resolve_local_path(str(source))
    if path.parent != WEIGHTS_DIR:
        _warn_if_torch_is_vulnerable()
    try:
        loaded = _load_weights_only(path)
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
    ) as error:
        raise InputError(
            f'{source}: not a checkpoint that can be read safely. It is '
            'corrupt, of another type, or holds Python objects, which only '
            f'PyTorch 2.6 and later can skip (this is {torch.__version__}).'
        ) from error
    if isinstance(loaded, dict) and 'state_dict' not in loaded:
        loaded = {'state_dict': loaded}
    weights = loaded['state_dict'] if isinstance(loaded, dict) else {}
    if not any(isinstance(value, torch.Tensor) for value in weights.values()):
        raise InputError(f'{source}: holds no state_dict')
    loaded['state_dict'] = {
        key.removeprefix('module.'): value
        for key, value in weights.items()
        if isinstance(value, torch.Tensor)
    }
    meta = loaded.setdefault('meta', {})
    # mmengine's resume would execute this text.
    meta.pop('config', None)
    if meta.get(FORMAT_KEY, 0) > FORMAT_VERSION:
        raise InputError(
            f'{source}: format {meta[FORMAT_KEY]} is newer than this release '
            f'reads ({FORMAT_VERSION}). Upgrade mmfacedet.'
        )
    return loaded


def _warn_if_torch_is_vulnerable() -> None:
    if digit_version(torch.__version__) < digit_version(_FIRST_SAFE_TORCH):
        warnings.warn(
            f'A crafted checkpoint can run code in PyTorch {torch.__version__}'
            ' despite weights_only=True. Load only files that you trust, or '
            f'upgrade to PyTorch {_FIRST_SAFE_TORCH} or later.',
            stacklevel=1,
        )


class _InertObject:
    """A stub for any class or function that a pickle names."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _load_weights_only(path: Path) -> Any:
    """Load with ``weights_only=True``, skipping the objects that it rejects.

    mmengine's own files pickle log buffers, NumPy values and ``getattr``.
    Their names are bound to an inert class, so none of them is ever called.
    """
    try:
        return torch.load(path, map_location='cpu', weights_only=True)
    except pickle.UnpicklingError:
        serialization = torch.serialization
        if not hasattr(serialization, 'get_unsafe_globals_in_checkpoint'):
            raise
    # A ConfigDict is filled item by item, which only a real dict may be.
    stubs: list = [
        (OrderedDict if name.endswith('Dict') else _InertObject, name)
        for name in serialization.get_unsafe_globals_in_checkpoint(path)
    ]
    with serialization.safe_globals(stubs):
        return torch.load(path, map_location='cpu', weights_only=True)


def _resolve_local_path(source: str) -> Path:
    if source.startswith(('http://', 'https://')):
        name = hashlib.sha256(source.encode()).hexdigest()[:16]
        path = Path(torch.hub.get_dir(), 'checkpoints', f'{name}.pth')
        if not path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(source, str(path))
        return path
    path = Path(source).expanduser()
    if source.startswith(_SHIPPED):
        path = WEIGHTS_DIR / source.removeprefix(_SHIPPED)
    if not path.is_file():
        raise InputError(f'{source}: no such checkpoint')
    return path
