"""Builds the model that a fine-tuning run starts from, as a teacher."""

from typing import Any

from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.checkpoint.loading import build_detector, list_mismatched_names
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.models import fold
from mmfacedet.models.classes import expand_class_weights


def read_starting_weights(runner: FaceRunner, hook_name: str) -> dict | None:
    """Return the ``load_from`` weights, if they match the runner's model.

    A resumed run gets the same ones, and not those that it resumed from.

    Args:
        hook_name: For the warning about weights of another architecture.
    """
    source = runner.cfg.get('load_from')
    if not source:
        return None
    weights = read_checkpoint(source)['state_dict']
    weights = expand_class_weights(runner.detector, weights)
    if list_mismatched_names(runner.detector, weights):
        runner.logger.warning(
            f'{hook_name} is disabled: load_from={source} has another '
            "architecture than the config's model."
        )
        return None
    return weights


def build_teacher(runner: FaceRunner, weights: dict) -> Any:
    """Return a frozen, fused detector on the device of the runner's model."""
    teacher = build_detector(runner.cfg, weights, runner.cfg.load_from)
    device = next(runner.detector.parameters()).device
    return fold(teacher).requires_grad_(False).to(device)
