"""Draws test results for ``--show`` and ``--show-dir``."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.engine.hooks import DetVisualizationHook
from mmdet.structures import DetDataSample
from mmengine.dist import master_only
from mmengine.runner import Runner
from mmyolo.registry import HOOKS

from mmfacedet.media.images import read_image
from mmfacedet.media.output_directory import OutputDirectory


@HOOKS.register_module()
class FaceVisualizationHook(DetVisualizationHook):
    """Decodes as testing does, and replaces only its own earlier drawings.

    Args:
        overwrite: Whether any file in ``test_out_dir`` may be replaced.
        **kwargs: As for mmdet's ``DetVisualizationHook``.
    """

    def __init__(self, overwrite: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.overwrite = overwrite
        self._output_paths: dict[str, Path] = {}

    @master_only
    def before_test(self, runner: Runner) -> None:
        if not (self.draw and self.test_out_dir):
            return
        root = Path(runner.log_dir, self.test_out_dir)
        dataset = runner.test_dataloader.dataset
        sources = [
            dataset.get_data_info(index)['img_path']
            for index in range(len(dataset))
        ]
        self._output_paths = _plan_output_paths(sources, root)
        self._directory = OutputDirectory(root, self.overwrite)
        self._directory.check_replaceable(self._output_paths.values())

    @master_only
    def after_test_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: dict,
        outputs: Sequence[DetDataSample],
    ) -> None:
        for sample in outputs if self.draw else ():
            self._test_index += 1
            path = self._output_paths.get(sample.img_path)
            with (
                self._directory.write(path)
                if path
                else contextlib.nullcontext()
            ) as temporary_path:
                self._visualizer.add_datasample(
                    Path(sample.img_path).name if self.show else 'test_img',
                    read_image(sample.img_path)[..., ::-1].copy(),
                    data_sample=sample,
                    show=self.show,
                    wait_time=self.wait_time,
                    pred_score_thr=self.score_thr,
                    out_file=temporary_path and str(temporary_path),
                    step=self._test_index,
                )


def _plan_output_paths(sources: list[str], root: Path) -> dict[str, Path]:
    """Use the file names, or relative paths if two file names are equal."""
    names = [Path(source).name for source in sources]
    if len(set(names)) < len(set(sources)):
        parent = os.path.commonpath(sources)
        names = [os.path.relpath(source, parent) for source in sources]
    # OpenCV cannot encode every format that read_image decodes.
    suffixes = '.jpg', '.jpeg', '.png', '.bmp'
    return {
        source: root
        / (name if name.lower().endswith(suffixes) else f'{name}.jpg')
        for source, name in zip(sources, names, strict=True)
    }
