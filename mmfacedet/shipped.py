"""Finds the configs and weights that ship with the package."""

from importlib.util import find_spec
from pathlib import Path

from mmfacedet.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel holds the configs inside the package, a checkout beside it.
CONFIG_DIR = (
    _PACKAGE / 'configs'
    if (_PACKAGE / 'configs').is_dir()
    else _PACKAGE.parent / 'configs'
)
# The 1927 Solvay Conference, 29 people, by Benjamin Couprie. Public domain.
EXAMPLE_PHOTO = _PACKAGE / 'assets' / 'solvay-1927.jpg'
WEIGHTS_DIR = _PACKAGE / 'weights'
# The single-stage model, which fine-tuning starts from, and the cascade.
SHIPPED_MODEL, DEFAULT_MODEL = 'facedet_nano', 'facedet_small'
BUNDLED_MODELS = SHIPPED_MODEL, DEFAULT_MODEL
SHIPPED_CHECKPOINT = WEIGHTS_DIR / f'{SHIPPED_MODEL}.pth'
SHIPPED_ONNX = SHIPPED_CHECKPOINT.with_suffix('.onnx')


def shipped_configs() -> dict[str, Path]:
    """Map the name of each shipped model config to its file."""
    return {
        path.stem: path
        for path in sorted(CONFIG_DIR.rglob('*.py'))
        if path.parent.name != '_base_'
    }


def get_mmyolo_config_dir() -> Path:
    """Return the directory that ``mmyolo::`` names, without importing it."""
    spec = find_spec('mmyolo')
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'mmyolo'")
    return Path(spec.origin).parent / '.mim/configs'


def find_config(config: str | Path) -> Path:
    """Return the file that a path or a shipped config's name stands for.

    ``adyolov5_face``, ``adyolov5_face.py`` and ``configs/adyolov5_face.py``
    all work from any folder, and so does ``mmyolo::yolov8/<file>.py``.
    """
    path = Path(config).expanduser()
    if str(config).startswith('mmyolo::'):
        path = get_mmyolo_config_dir() / str(config).removeprefix('mmyolo::')
        if not path.is_file():
            raise InputError(f'{config}: no such file in {path.parent}')
    if path.is_file():
        return path
    shipped = shipped_configs()
    for name, file in shipped.items():
        inside = file.relative_to(CONFIG_DIR).with_suffix('')
        if path.with_suffix('') in (Path(name), inside, 'configs' / inside):
            return file
    raise InputError(
        f'{config}: no such file or shipped config. '
        f'Shipped: {", ".join(shipped)}.'
    )
