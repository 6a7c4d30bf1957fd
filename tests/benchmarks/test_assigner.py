import pytest
import torch

from benchmarks import assigner
from benchmarks.assigner import compare_assigners
from benchmarks.measurement import measure_peak_megabytes
from tests.commands import needs_profiler

pytestmark = needs_profiler


def test_measure_peak_megabytes_counts_concurrent_allocations(device):
    def call():
        for _ in range(3):
            torch.empty(25_000_000, device=device)

    peak = measure_peak_megabytes(call, torch.device(device))
    assert peak == pytest.approx(100, rel=0.03)


def test_compare_assigners_reports_less_memory_than_upstream(device):
    row = compare_assigners(device, {'few': (1, 5, (4, 32), True)}, seconds=0)[
        'few'
    ]
    assert row['plain']['peak_mb'] < row['stock']['peak_mb']


def test_compare_assigners_divides_upstream_time_by_default_time(monkeypatch):
    def measure_call(call, device, seconds):
        if not isinstance(call.func, assigner.ATWAssigner):
            return dict(seconds=6)
        return dict(seconds=2 if call.func.rescue else 1)

    monkeypatch.setattr(assigner, '_measure_call', measure_call)
    results = compare_assigners('cpu', {'few': (1, 5, (4, 32), True)})
    assert results['few']['speedup'] == 3
