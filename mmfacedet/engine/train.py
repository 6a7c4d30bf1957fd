"""The code behind ``tools/train.py``."""

from mmengine.config import Config

from mmfacedet.engine.optimizers.precision import enable_amp
from mmfacedet.engine.runner import FaceRunner


def train(
    cfg: Config,
    amp: bool = False,
    resume: bool | str = False,
    accelerate: bool = False,
) -> FaceRunner:
    """Train a config's model, and return the runner that did.

    Args:
        amp: Use mixed precision.
        resume: True continues from the newest checkpoint in ``cfg.work_dir``,
            and a path from that checkpoint.
        accelerate: Enable ``AccelerationHook``.
    """
    if accelerate:
        hook = dict(type='AccelerationHook', enabled=True)
        cfg.merge_from_dict({'default_hooks.acceleration': hook})
    if amp:
        enable_amp(cfg)
    if resume:
        cfg.resume = True
        cfg.resume_from = resume if isinstance(resume, str) else None
    runner = FaceRunner.from_cfg(cfg)
    runner.train()
    return runner
