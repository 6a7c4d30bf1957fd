"""Loads a checkpoint's weights, for training, testing and inference alike."""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmyolo.models import YOLODetector
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.checkpoint.model_config import read_model_config
from mmfacedet.config.loading import load_config
from mmfacedet.config.overrides import apply_options
from mmfacedet.errors import InputError

StateDict = dict[str, Tensor]


def list_mismatched_names(model: nn.Module, weights: StateDict) -> list[str]:
    """Return the tensors that are missing, unexpected or of another shape.

    A loss's state is exempt, since it does not affect the network's outputs.
    """
    model_state = model.state_dict()
    matching_weights = _select_matching_weights(model_state, weights)
    return [
        name
        for name in {**model_state, **weights}
        if name not in matching_weights and '.loss_' not in name
    ]


def select_weights(
    model: nn.Module,
    weights: StateDict,
    source: str | Path,
    strict: bool = True,
) -> StateDict:
    """Return the weights that fit ``model``, cast to its dtypes.

    Args:
        source: The checkpoint's path or URL, for error messages.
        strict: Require every tensor to match. Otherwise one is enough.
    """
    matching_weights = _select_matching_weights(model.state_dict(), weights)
    mismatched_names = list_mismatched_names(model, weights)
    if mismatched_names and (strict or not matching_weights):
        raise InputError(
            f"{source} does not fit this config's model: "
            f'{len(mismatched_names)} tensors are missing, unexpected or of '
            f'another shape, first {mismatched_names[0]}. Use the config that '
            'it was trained with, from its work directory.'
        )
    return matching_weights


def build_detector(
    cfg: Config, weights: StateDict, source: str | Path
) -> YOLODetector:
    """Build ``cfg.model`` with ``weights``, in evaluation mode."""
    detector = MODELS.build(cfg.model)
    matching_weights = select_weights(detector, weights, source)
    detector.load_state_dict(detector.state_dict() | matching_weights)
    return detector.eval()


def load_detector(
    config: str | Path | Config | None,
    checkpoint: str | Path,
    options: dict[str, Any] | None = None,
    default_config: str | None = None,
) -> YOLODetector:
    """Build a model with a checkpoint's weights, in evaluation mode.

    Args:
        config: None uses the model config that the checkpoint stores.
        options: Settings by dotted key, as ``--cfg-options`` takes them.
        default_config: Used if neither of the two provides a config.
    """
    contents = read_checkpoint(checkpoint)
    if config is None:
        config = read_model_config(contents, checkpoint) or default_config
    if config is None:
        raise InputError(
            f'{checkpoint} stores no model config. Pass the config that it '
            'was trained with as the model, and this file as the checkpoint.'
        )
    if isinstance(config, Config):
        apply_options(config, options or {})
    else:
        config = load_config(config, options)
    return build_detector(config, contents['state_dict'], checkpoint)


def _select_matching_weights(
    model_state: StateDict, weights: StateDict
) -> StateDict:
    return {
        name: tensor.to(model_state[name].dtype)
        for name, tensor in weights.items()
        if name in model_state and model_state[name].shape == tensor.shape
    }
