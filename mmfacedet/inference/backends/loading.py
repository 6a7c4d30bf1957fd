"""Chooses the back end for what a user names as the model."""

from pathlib import Path

from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import (
    METADATA_KEY,
    can_run_onnx_on,
    open_session,
)
from mmfacedet.inference.backends.base import Backend, OnnxBackend
from mmfacedet.inference.backends.third_party import (
    SCRFD,
    YuNet,
    make_unknown_model_error,
)
from mmfacedet.shipped import (
    BUNDLED_MODELS,
    DEFAULT_MODEL,
    SHIPPED_MODEL,
    WEIGHTS_DIR,
)


def load_backend(
    model: str | Path | None,
    checkpoint: str | Path | None,
    device: str,
    threads: int | None,
    use_torch: bool,
) -> Backend:
    """Take the arguments of :class:`FaceDetector`."""
    default_config = SHIPPED_MODEL if model is None else None
    name = DEFAULT_MODEL if model is None else str(model)
    if checkpoint is None and name in BUNDLED_MODELS:
        if can_run_onnx_on(device) and not use_torch:
            return OnnxBackend(WEIGHTS_DIR / f'{name}.onnx', device, threads)
        model, checkpoint = name, WEIGHTS_DIR / f'{name}.pth'
    suffix = Path(model or '').suffix.lower()
    if model and suffix == '.onnx':
        if checkpoint is not None:
            raise InputError(f'{model} holds its weights; drop the checkpoint')
        if use_torch:
            raise InputError(f'{model} cannot run in PyTorch; give a config')
        return load_onnx_backend(Path(model).expanduser(), device, threads)
    if suffix in ('.pth', '.pt'):
        if checkpoint is not None:
            raise InputError(f'{model} holds its weights; drop the checkpoint')
        model, checkpoint = None, model
    if checkpoint is None:
        raise InputError(f'{model}: a config needs a checkpoint')

    # Only from here on is torch imported.
    from mmfacedet.inference.backends.pytorch import load_checkpoint_backend

    return load_checkpoint_backend(
        model, checkpoint, device, threads, use_torch, default_config
    )


def load_onnx_backend(
    path: str | Path, device: str = 'cpu', threads: int | None = None
) -> Backend:
    """Load an exported model, YuNet or SCRFD, whatever the file's name."""
    session = open_session(path, device, threads)
    if METADATA_KEY in session.get_modelmeta().custom_metadata_map:
        return OnnxBackend(path, device, threads, session)
    for family in (YuNet, SCRFD):
        if family.accepts_session(session):
            return family(path, threads, device)
    raise make_unknown_model_error(path, session)
