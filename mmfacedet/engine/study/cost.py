"""Measures a model's size and latency."""

import time

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmyolo.registry import MODELS

from mmfacedet.models import fold
from mmfacedet.models.complexity import measure_complexity

INPUT_SIDE = 640
_FORWARD_PASS_COUNT = 10


@torch.no_grad()
def measure_cost(cfg: Config) -> dict[str, float]:
    """Return the fused network's ``parameters``, ``gflops``, ``latency_ms``.

    The latency is the minimum over ten float32 forward passes of one image,
    without decoding and NMS, so it does not depend on the weights.
    """
    model = fold(MODELS.build(cfg.model)).to(get_device())
    complexity = measure_complexity(model, INPUT_SIDE, INPUT_SIDE)
    image = torch.rand(1, 3, INPUT_SIDE, INPUT_SIDE, device=get_device())
    durations = []
    for _ in range(_FORWARD_PASS_COUNT):
        start = time.perf_counter()
        model(image)
        if image.is_cuda:
            torch.cuda.synchronize()
        durations.append(time.perf_counter() - start)
    return dict(complexity._asdict(), latency_ms=1000 * min(durations))


def describe_device() -> str:
    if get_device() == 'cuda':
        return torch.cuda.get_device_name()
    return f'{get_device()}, thread count {torch.get_num_threads()}'
