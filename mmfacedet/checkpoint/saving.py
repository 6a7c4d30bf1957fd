"""Writes checkpoints in the current format."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from mmengine.logging import MMLogger
from torch import Tensor

from mmfacedet import __version__
from mmfacedet.checkpoint.files import FORMAT_KEY, FORMAT_VERSION, to_plain
from mmfacedet.checkpoint.model_config import (
    MODEL_CONFIG_KEY,
    serialise_model_config,
)
from mmfacedet.media.atomic import replace_named_file


def build_format_meta(model_config: Any) -> dict[str, Any]:
    """Return the entries that the format adds to mmengine's ``meta``.

    A model config that is not plain data is omitted with a warning, so that
    the weights are still saved.
    """
    meta = {FORMAT_KEY: FORMAT_VERSION, 'mmfacedet_version': __version__}
    try:
        meta[MODEL_CONFIG_KEY] = serialise_model_config(model_config)
    except TypeError as error:
        MMLogger.get_current_instance().warning(
            f'Checkpoints will need their config file: in model, {error}.'
        )
    return meta


@contextlib.contextmanager
def write_durably(path: Path) -> Iterator[Path]:
    """Write atomically, flushing the file to disk before it is renamed.

    Older checkpoints are deleted next, so it must survive a power failure.
    """
    with replace_named_file(path) as temporary_path:
        yield temporary_path
        with temporary_path.open('rb+') as file:
            os.fsync(file.fileno())


def save_weights(
    path: Path,
    weights: Mapping[str, Tensor],
    model_config: dict,
    **extra_meta: Any,
) -> None:
    """Write a checkpoint that has no training state and no file paths."""
    meta = build_format_meta(model_config)
    meta.update(extra_meta, dataset_meta={'classes': ['face']})
    checkpoint = to_plain(dict(meta=meta, state_dict=dict(weights)))
    # Given a path, torch.save would store the temporary name in the archive.
    with write_durably(path) as temporary, temporary.open('wb') as file:
        torch.save(checkpoint, file)
