"""ONNX files: how they are opened, and the metadata of exported ones.

Version 1 has the input ``images`` and the outputs ``boxes``, ``scores`` and
perhaps ``landmarks``, with JSON under the metadata key ``mmfacedet``.
Version 2, written for a cascade only, adds the second stage: a whole ONNX
model in Base64, under the metadata key ``mmfacedet_second_stage``.
"""

import base64
import json
import os
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2

from mmfacedet.errors import InputError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION, SINGLE_STAGE_FORMAT_VERSION = 2, 1
METADATA_KEY = 'mmfacedet'
SECOND_STAGE_KEY = 'mmfacedet_second_stage'
INPUT = 'images'
SECOND_STAGE_OUTPUTS = ['boxes', 'scores', 'landmarks']
# OpenCV's number for it, which has no name in Python.
_AVX512_VNNI = 23


def parse_device(device: str) -> tuple[str, int]:
    """Split ``cpu``, ``cuda`` or ``cuda:1`` into its type and index."""
    match = re.fullmatch(r'(cpu|cuda)(?::(\d+))?', str(device).lower())
    if not match:
        raise InputError(f'device is cpu, cuda or cuda:N, not {device!r}')
    return match[1], int(match[2] or 0)


def can_run_onnx_on(device: str) -> bool:
    import onnxruntime

    provider = f'{parse_device(device)[0].upper()}ExecutionProvider'
    return provider in onnxruntime.get_available_providers()


class _PicklableSession:
    """An ``InferenceSession`` that pickles as the content of its file."""

    def __init__(
        self, session: 'InferenceSession', *arguments: object
    ) -> None:
        self._session, self._arguments = session, arguments

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def __reduce__(self) -> tuple:
        return open_session_from_bytes, self._arguments


def open_session_from_bytes(
    content: bytes, device: str, threads: int | None
) -> 'InferenceSession':
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, 'model.onnx')
        path.write_bytes(content)
        return open_session(path, device, threads)


def open_session(
    path: str | Path, device: str = 'cpu', threads: int | None = None
) -> 'InferenceSession':
    """Load any ONNX file for inputs whose shape keeps changing.

    The session can be pickled, even after the file is deleted.

    Args:
        threads: By default ``OMP_NUM_THREADS``, or else one a core.
    """
    import onnxruntime

    # For Windows, and for programs that imported it before this package.
    onnxruntime.disable_telemetry_events()
    if not Path(path).is_file():
        raise InputError(f'{path}: no such file')
    if not can_run_onnx_on(device):
        raise InputError(
            f'{path}: running ONNX on CUDA needs onnxruntime-gpu in place of '
            'onnxruntime. A config and checkpoint run on CUDA without it.'
        )
    options = onnxruntime.SessionOptions()
    limit = os.environ.get('OMP_NUM_THREADS', '')
    options.intra_op_num_threads = threads or int(limit.isdigit() and limit)
    # A plan is kept for every shape seen, so memory would keep growing.
    options.enable_mem_pattern = False
    # Idle threads must leave their cores to the decoding of the next image.
    options.add_session_config_entry('session.force_spinning_stop', '1')
    if not cv2.checkHardwareSupport(_AVX512_VNNI):
        # Slower, but other x86 processors overflow in an int8 model's sums.
        options.add_session_config_entry('session.x64quantprecision', '1')
    options.log_severity_level = 3  # Errors only.
    device_type, device_index = parse_device(device)
    providers: list = ['CPUExecutionProvider']
    if device_type == 'cuda':
        cuda = dict(device_id=device_index, cudnn_conv_algo_search='HEURISTIC')
        providers.insert(0, ('CUDAExecutionProvider', cuda))
        # The loader does not search the CUDA and cuDNN that pip installs.
        onnxruntime.preload_dlls()
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers)
    except Exception as error:  # Its errors share no narrower class.
        raise InputError(f'{path}: not a usable model ({error})') from error
    # ONNX Runtime drops a provider that fails to start, or fails in a run.
    session.disable_fallback()
    if (
        device_type == 'cuda'
        and providers[0][0] not in session.get_providers()
    ):
        raise InputError(
            f'{path}: ONNX Runtime could not start CUDA on device {device!r}. '
            'Check the GPU and its driver, and install the CUDA libraries '
            "with: pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    return _PicklableSession(session, Path(path).read_bytes(), device, threads)


def open_second_stage(
    session: 'InferenceSession', device: str, threads: int | None
) -> 'InferenceSession | None':
    """Load the second stage that a session's file holds, if any."""
    text = session.get_modelmeta().custom_metadata_map.get(SECOND_STAGE_KEY)
    if text is None:
        return None
    return open_session_from_bytes(base64.b64decode(text), device, threads)


def read_metadata(session: 'InferenceSession', path: str | Path) -> dict:
    custom_metadata = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY not in custom_metadata:
        raise InputError(f'{path}: not written by `mmfacedet export`')
    metadata = json.loads(custom_metadata[METADATA_KEY])
    if metadata['format'] > FORMAT_VERSION:
        raise InputError(
            f'{path}: format {metadata["format"]} is newer than this release '
            f'reads ({FORMAT_VERSION}). Upgrade mmfacedet.'
        )
    if 'fixed_size' in metadata:
        raise InputError(
            f'{path}: a fixed-size file is for other runtimes. Export again '
            'without --fixed-size.'
        )
    return metadata
