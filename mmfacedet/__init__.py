"""Small-face detection on MMYOLO.

Importing this package is light. Parts are registered in ``mmyolo.registry``
by importing ``mmfacedet.models`` or ``mmfacedet.datasets``;
``mmfacedet.engine`` registers everything.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from mmfacedet.errors import InputError

if TYPE_CHECKING:
    from mmfacedet.inference.anonymise import FaceBlurrer
    from mmfacedet.inference.detector import FaceDetector
    from mmfacedet.inference.faces import Faces

__all__ = ['FaceBlurrer', 'FaceDetector', 'Faces', 'InputError']
__version__ = '0.1.0'

# ONNX Runtime's official builds upload usage events unless this is set before
# it starts, whichever library imports it.
os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')

_LAZY = {
    'FaceBlurrer': 'anonymise',
    'FaceDetector': 'detector',
    'Faces': 'faces',
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    module = importlib.import_module(f'{__name__}.inference.{_LAZY[name]}')
    return getattr(module, name)
