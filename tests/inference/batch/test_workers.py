import itertools
import multiprocessing
import os
import time

import pytest

from mmfacedet.errors import InputError
from mmfacedet.inference.batch.workers import map_in_workers

pytestmark = pytest.mark.slow


def test_map_in_workers_keeps_order_and_reads_lazily():
    numbers = itertools.count()
    results = map_in_workers(hex, numbers, 2)
    assert list(itertools.islice(results, 99)) == list(map(hex, range(99)))
    results.close()
    assert next(numbers) < 140


def test_map_in_workers_raises_if_a_worker_dies():
    with pytest.raises(InputError, match='--resume'):
        list(map_in_workers(os._exit, [9], 1))


def test_map_in_workers_stops_a_busy_worker_when_closed():
    children = set(multiprocessing.active_children())
    results = map_in_workers(exec, ['pass', *['while True: pass'] * 3], 1)
    next(results)
    start = time.monotonic()
    results.close()
    assert time.monotonic() - start < 60
    assert set(multiprocessing.active_children()) == children
