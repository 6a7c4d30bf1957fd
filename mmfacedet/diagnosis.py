"""Finds what is wrong with an installation. Imports nothing heavy up front."""

import importlib
import platform
from dataclasses import dataclass, field
from importlib import metadata

from mmfacedet import __version__

PACKAGES = (
    'torch',
    'torchvision',
    'numpy',
    'mmengine',
    'mmcv',
    'mmcv-lite',
    'mmdet',
    'mmyolo',
    'setuptools',
    'onnxruntime',
    'av',
    'opencv-python',
    'opencv-python-headless',
)
# Both OpenCV builds write to cv2/, so the first must go before the second.
UPGRADE_COMMAND = (
    'pip uninstall -y mmfacedet-lite opencv-python-headless && pip install .'
)
USE_MMCV_LITE = (
    'pip uninstall -y mmcv mmcv-lite && pip install mmcv-lite==2.0.1'
)
REBUILD = (
    'This mmcv was compiled for another PyTorch or CUDA. Install a build '
    f'that matches, or do without one: {USE_MMCV_LITE}'
)
# In the order of import: the first to fail explains all later failures.
IMPORT_FIXES = {
    'torch': 'Install PyTorch as https://pytorch.org describes.',
    'torchvision': 'Install torch and torchvision as a matching pair: '
    'pip install --force-reinstall torch torchvision. For builds without '
    'CUDA, add --index-url https://download.pytorch.org/whl/cpu',
    'cv2': 'If libGL or libglib is missing: apt-get install libgl1 '
    'libglib2.0-0. Otherwise: pip uninstall -y opencv-python '
    'opencv-python-headless && pip install opencv-python',
    'mmengine': 'pip install mmengine==0.10.7',
    'mmcv': USE_MMCV_LITE,
    'mmfacedet.compat': 'mmcv 2.0 to 2.2 is supported, with: '
    'pip install mmdet==3.3.0 mmyolo==0.6.0 mmengine==0.10.7',
    'mmcv.ops': REBUILD,
    'mmfacedet.engine': 'pip install mmdet==3.3.0 mmyolo==0.6.0',
}
LITE_IMPORT_FIXES = {
    'numpy': 'pip install --force-reinstall numpy',
    'cv2': 'pip uninstall -y opencv-python opencv-python-headless && '
    'pip install opencv-python-headless',
    'onnxruntime': 'pip install --force-reinstall onnxruntime',
    'av': 'pip install --force-reinstall av',
    'PIL.Image': 'pip install --force-reinstall pillow',
    'pillow_heif': 'pip install --force-reinstall pillow-heif',
    'flask': 'pip install --force-reinstall flask',
}
# What the full install adds, by import name.
_FULL_INSTALL_MODULES = (
    *('torch', 'torchvision', 'mmcv', 'mmdet', 'mmengine', 'mmyolo'),
    *('filelock', 'matplotlib', 'pycocotools', 'scipy'),
)


@dataclass
class Diagnosis:
    """The state of an installation; ``problems`` is empty if it works.

    ``install`` is ``full`` or ``lite``. ``nms`` names the library whose NMS
    runs, and ``nms_ran_on`` the devices on which its result was correct. Each
    problem has a ``cause`` and a ``remedy``.
    """

    versions: dict[str, str | None]
    install: str = 'full'
    device: str | None = None
    nms: str | None = None
    nms_ran_on: list[str] = field(default_factory=list)
    problems: list[dict[str, str]] = field(default_factory=list)

    def add_problem(self, cause: str, remedy: str) -> None:
        self.problems.append({'cause': cause, 'remedy': remedy})


def diagnose_installation() -> Diagnosis:
    """Import the stack step by step, then run NMS or the bundled model."""
    versions = {name: _get_version(name) for name in PACKAGES}
    diagnosis = Diagnosis(
        {'mmfacedet': __version__, 'python': platform.python_version()}
        | versions
    )
    is_lite = is_lite_install()
    diagnosis.install = 'lite' if is_lite else 'full'
    if _is_installed('mmfacedet') and _is_installed('mmfacedet-lite'):
        diagnosis.add_problem(
            'mmfacedet and mmfacedet-lite are both installed, and share one '
            'directory, as do their OpenCV builds.',
            'pip uninstall -y mmfacedet mmfacedet-lite opencv-python '
            'opencv-python-headless, then install just one of the first two.',
        )
    if versions['mmcv'] and versions['mmcv-lite']:
        diagnosis.add_problem(
            'mmcv and mmcv-lite are both installed, and share one directory.',
            'pip uninstall -y mmcv mmcv-lite, then install just one of them. '
            'To keep a compiled mmcv, install mmfacedet with --no-deps.',
        )
    fixes = LITE_IMPORT_FIXES if is_lite else IMPORT_FIXES
    for module, remedy in fixes.items():
        try:
            importlib.import_module(module)
        except Exception as error:  # A broken stack raises all types.
            diagnosis.add_problem(f'import {module} fails: {error}', remedy)
            return diagnosis
    if is_lite:
        _run_bundled_model(diagnosis)
    else:
        _check_numpy_interop(diagnosis)
        _run_nms(diagnosis)
    return diagnosis


def is_lite_install() -> bool:
    return _is_installed('mmfacedet-lite') and not _is_installed('mmfacedet')


def suggest_import_fix(error: ImportError) -> str:
    """Return the advice for a command that failed with ``error``."""
    package = (error.name or '').partition('.')[0]
    if package in _FULL_INSTALL_MODULES and is_lite_install():
        return (
            'This needs the full install, and mmfacedet-lite is installed. '
            f'To upgrade, run in a checkout:\n  {UPGRADE_COMMAND}'
        )
    return '`mmfacedet doctor` checks the installation.'


def _is_installed(distribution: str) -> bool:
    # A build leaves an egg-info directory in the checkout, without a RECORD.
    candidates = metadata.distributions(name=distribution)
    return any(candidate.read_text('RECORD') for candidate in candidates)


def _get_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _run_bundled_model(diagnosis: Diagnosis) -> None:
    import numpy as np

    from mmfacedet.inference.detector import FaceDetector

    try:
        FaceDetector()(np.zeros((64, 64, 3), np.uint8))
    except Exception as error:
        diagnosis.add_problem(
            f'The bundled model fails: {error}',
            'In a checkout: MMFACEDET_LITE=1 pip install --force-reinstall .',
        )


def _check_numpy_interop(diagnosis: Diagnosis) -> None:
    import torch

    try:
        torch.zeros(1).numpy()
    except RuntimeError as error:
        diagnosis.add_problem(
            f'PyTorch cannot use this NumPy: {error}',
            "PyTorch before 2.3 needs: pip install 'numpy<2' opencv-python",
        )


def _run_nms(diagnosis: Diagnosis) -> None:
    import torch
    from mmcv.ops import nms
    from mmengine.device import get_device

    from mmfacedet.compat import has_compiled_ops

    # The device that mmengine trains and tests on.
    diagnosis.device = selected_device = get_device()
    if selected_device == 'cuda':
        diagnosis.device += f' ({torch.cuda.get_device_name()})'
    diagnosis.nms = 'mmcv' if has_compiled_ops() else 'torchvision'
    remedy = REBUILD if has_compiled_ops() else IMPORT_FIXES['torchvision']
    boxes = torch.tensor([[0.0, 0, 9, 9], [1, 1, 9, 9], [20, 20, 29, 29]])
    scores = torch.tensor([0.8, 0.9, 0.7])
    for device in dict.fromkeys(('cpu', selected_device)):
        try:
            kept = nms(boxes.to(device), scores.to(device), 0.5)[1].tolist()
        except Exception as error:
            diagnosis.add_problem(f'NMS fails on {device}: {error}', remedy)
        else:
            if kept == [1, 2]:
                diagnosis.nms_ran_on.append(device)
            else:
                diagnosis.add_problem(
                    f'NMS keeps the wrong boxes on {device}', remedy
                )
