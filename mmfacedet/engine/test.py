"""The code behind ``tools/test.py``."""

from pathlib import Path

from mmengine.config import Config, ConfigDict
from mmengine.evaluator import DumpResults

from mmfacedet.config.tree import iterate_dicts
from mmfacedet.engine.coco_dump import CocoDump
from mmfacedet.engine.optimizers.precision import cpu_has_bfloat16
from mmfacedet.engine.protocol_dump import build_protocol_dumps
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.errors import InputError
from mmfacedet.models import fold


def set_test_size(cfg: Config, long_side: int | None) -> None:
    """Test at another size; None is each image's original one."""
    steps = [n for n in iterate_dicts(cfg.test_dataloader) if 'long_side' in n]
    if not steps:
        raise InputError('--test-size needs FaceLetterbox in the pipeline')
    for step in steps:
        step.long_side = long_side


def use_wider_test(cfg: Config) -> None:
    """Switch to WIDER's test split, which has no public ground truth."""
    cfg.test_dataloader.dataset.split = 'test'
    cfg.test_evaluator.format_only = True


def use_fddb(cfg: Config, data_root: str | Path) -> None:
    """Switch to FDDB, keeping the test pipeline."""
    cfg.test_dataloader.dataset = dict(
        type='FDDBDataset',
        data_root=str(data_root),
        test_mode=True,
        pipeline=cfg.test_dataloader.dataset.pipeline,
    )
    cfg.test_evaluator = dict(type='FDDBMetric', data_root=str(data_root))


def enable_tta(cfg: Config) -> None:
    """Test every size and flip of the config's ``tta_pipeline``."""
    cfg.model = ConfigDict(**cfg.tta_model, module=cfg.model)
    for node in iterate_dicts(cfg.test_dataloader):
        if 'pipeline' in node:
            node.pipeline = cfg.tta_pipeline
        if 'batch_shapes_cfg' in node:
            node.batch_shapes_cfg = None


def enable_drawing(
    cfg: Config, directory: str | Path, overwrite: bool = False
) -> None:
    """Save each image with its ground truth, beside its detections."""
    cfg.default_hooks.visualization.update(
        type='FaceVisualizationHook',
        draw=True,
        test_out_dir=str(Path(directory).resolve()),
        overwrite=overwrite,
    )


def test(
    cfg: Config,
    checkpoint: str | Path | None,
    out: str | None = None,
    json_prefix: str | None = None,
) -> dict[str, float]:
    """Score a checkpoint, folded, on the config's test set.

    With ``test_bfloat16`` in the config, a processor that has bfloat16 runs
    the convolutions in it. Saved detections get a protocol record.

    Args:
        checkpoint: None after ``use_onnx_model``.
        out: A ``.pkl`` file for the predictions, as MMYOLO writes it.
        json_prefix: Starts the name of a file for them in COCO's format.
    """
    # A checkpoint's state_dict is the average already.
    cfg.custom_hooks = [
        hook for hook in cfg.get('custom_hooks', []) if hook.type != 'EMAHook'
    ]
    cfg.resume, cfg.load_from = False, None
    # Tuning cuDNN costs more than it saves when shapes keep changing.
    cfg.env_cfg.cudnn_benchmark = False
    runner = FaceRunner.from_cfg(cfg)
    if checkpoint is not None:
        runner.load_checkpoint(str(checkpoint), strict=True)
        fold(runner.detector)
        if cfg.get('test_bfloat16') and cpu_has_bfloat16():
            runner.detector.predict_in_bfloat16()
    metrics = runner.test_evaluator.metrics
    if json_prefix:
        metrics.append(CocoDump(json_prefix))
    model_path = checkpoint or cfg.model.get('path', '')
    metrics.extend(list(build_protocol_dumps(metrics, model_path)))
    if out:
        metrics.append(DumpResults(out))
    return runner.test()
