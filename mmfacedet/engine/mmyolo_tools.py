"""Runs one of MMYOLO's own scripts, unmodified, on an mmfacedet config."""

import contextlib
import runpy
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from mmengine.config import Config

from mmfacedet.config.loading import load_config
from mmfacedet.config.tree import iterate_dicts
from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.shipped import get_mmyolo_config_dir

#: By name, relative to MMYOLO's ``tools`` directory.
SCRIPTS = {
    'train': 'train.py',
    'test': 'test.py',
    'get_flops': 'analysis_tools/get_flops.py',
    'browse_dataset': 'analysis_tools/browse_dataset.py',
    'dataset_analysis': 'analysis_tools/dataset_analysis.py',
}


def run_mmyolo_tool(
    name: str,
    config: str | Path,
    arguments: Sequence[str] = (),
    data_root: str | Path | None = None,
) -> None:
    """Run ``SCRIPTS[name]`` in this process, on a resolved copy of a config.

    Args:
        arguments: The script's command line after the config.
        data_root: As for :func:`load_config`.
    """
    script = get_mmyolo_config_dir().parent / 'tools' / SCRIPTS[name]
    cfg = load_config(config, data_root=data_root)
    # dataset_analysis.py names its figures after this variable.
    cfg.setdefault('dataset_type', Path(cfg.filename).stem)
    with contextlib.ExitStack() as stack:
        if name == 'browse_dataset':
            _adapt_pipelines_for_browsing(cfg)
            stack.enter_context(
                mock.patch.object(FaceDataset, 'prepare_data', _call_pipeline)
            )
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        path = Path(directory, Path(cfg.filename).name)
        cfg.dump(str(path))
        argv = [str(script), str(path), *arguments]
        stack.enter_context(mock.patch.object(sys, 'argv', argv))
        runpy.run_path(str(script), run_name='__main__')


def _adapt_pipelines_for_browsing(cfg: Config) -> None:
    loaders = [cfg[key] for key in cfg if key.endswith('_dataloader')]
    for node in iterate_dicts(loaders):
        # PackFaces removes the image, which the script reads after packing.
        if node.get('type') == 'PackFaces':
            node.type = 'mmdet.PackDetInputs'
        # Test annotations are in original pixels, so the image must be too.
        if node.get('test_mode') and 'pipeline' in node:
            node.pipeline = [
                step for step in node.pipeline if 'long_side' not in step
            ]


def _call_pipeline(dataset: FaceDataset, index: int) -> Any:
    """Call the pipeline object, which the script replaces to record steps."""
    return dataset.pipeline(
        dict(dataset.get_data_info(index), dataset=_SharedReference(dataset))
    )


class _SharedReference:
    """A proxy that is not deep-copied with each step's metadata."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def __len__(self) -> int:
        return len(self._target)

    def __deepcopy__(self, memo: dict) -> '_SharedReference':
        return self
