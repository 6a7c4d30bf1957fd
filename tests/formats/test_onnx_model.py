import onnxruntime
import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import open_session
from mmfacedet.shipped import SHIPPED_ONNX


def test_open_session_preloads_libraries_and_raises_if_gpu_provider_drops(
    monkeypatch,
):
    calls = []
    session_type = onnxruntime.InferenceSession

    def create_cpu_session(path, options, providers):
        calls.append(providers[0][0])
        return session_type(path, options, providers[1:])

    providers = ['CUDAExecutionProvider', 'CPUExecutionProvider']
    patches = dict(
        get_available_providers=lambda: providers,
        preload_dlls=lambda: calls.append('preload'),
        InferenceSession=create_cpu_session,
    )
    for name, function in patches.items():
        monkeypatch.setattr(onnxruntime, name, function)
    with pytest.raises(InputError, match="not start CUDA on device 'cuda:1'"):
        open_session(SHIPPED_ONNX, 'cuda:1')
    assert calls == ['preload', 'CUDAExecutionProvider']
