"""Clocks and memory gauges that work on a CPU and on a GPU."""

import json
import tempfile
import time
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

import torch

from mmfacedet.errors import InputError


def measure_seconds(call: Callable[[], object], device: torch.device) -> float:
    """Time one call, with all the work that it queues on the device."""
    if device.type == 'cuda':
        torch.cuda.synchronize(device)
    start = time.perf_counter()
    call()
    if device.type == 'cuda':
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def measure_peak_megabytes(
    call: Callable[[], object], device: torch.device
) -> float:
    """Return the most tensor memory that ``call`` adds, result included."""
    if device.type == 'cuda':
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        call()
        return (torch.cuda.max_memory_allocated(device) - before) / 1e6
    if not torch.autograd.kineto_available():
        raise InputError('This PyTorch was built without its memory profiler.')
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        call()
    with tempfile.TemporaryDirectory() as directory:
        trace = Path(directory, 'trace.json')
        profile.export_chrome_trace(str(trace))
        events = json.loads(trace.read_text())['traceEvents']
    changes = [event for event in events if event.get('name') == '[memory]']
    changes.sort(key=lambda event: event['ts'])
    return max(accumulate(event['args']['Bytes'] for event in changes)) / 1e6
