import multiprocessing
import os
import pickle
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest

from mmfacedet.datasets import image_cache
from mmfacedet.datasets.image_cache import ImageCache


def write_image(path, value, shape=(4, 6, 3)):
    cv2.imwrite(str(path), np.full(shape, value, np.uint8))
    os.utime(path, ns=(value, value))


@pytest.fixture
def cache(tmp_path):
    """Three images of 72 bytes, of which two fit."""
    paths = [tmp_path / f'{index}.bmp' for index in range(3)]
    for index, path in enumerate(paths):
        write_image(path, index + 1)
    return ImageCache(paths, [(6, 4)] * 3, budget=200)


@pytest.fixture
def decoded(monkeypatch):
    names, read = [], image_cache.read_image
    monkeypatch.setattr(
        image_cache, 'read_image', lambda p: names.append(p.stem) or read(p)
    )
    return names


def test_cache_decodes_images_within_budget_once(cache, decoded):
    assert [cache[i].mean() for i in (0, 1, 2) * 2] == [1, 2, 3] * 2
    assert decoded == ['0', '1', '2', '2']
    assert not cache[0].flags.writeable


def test_cache_holds_image_that_forked_worker_decoded(cache, decoded):
    fork = multiprocessing.get_context('fork')
    worker = fork.Process(target=cache.__getitem__, args=(1,))
    worker.start()
    worker.join()
    assert np.array_equal(cache[1], np.full((4, 6, 3), 2))
    assert decoded == []


@pytest.mark.parametrize('shape', [(4, 6, 3), (6, 4, 3), (9, 9, 3)])
def test_cache_decodes_changed_file_again(cache, shape):
    assert cache[0].mean() == 1
    write_image(cache.paths[0], 200, shape)
    for _ in range(2):
        assert np.array_equal(cache[0], np.full(shape, 200))
    assert cache[1].mean() == 2


@pytest.mark.slow
def test_cache_holds_image_that_spawned_worker_decoded(
    cache, decoded, monkeypatch
):
    monkeypatch.setattr(
        multiprocessing, 'get_start_method', lambda allow_none: 'spawn'
    )
    cache = ImageCache(cache.paths, [(6, 4)] * 3, budget=200)
    spawn = multiprocessing.get_context('spawn')
    worker = spawn.Process(target=cache.__getitem__, args=(1,))
    worker.start()
    worker.join()
    assert np.array_equal(cache[1], np.full((4, 6, 3), 2))
    assert decoded == []


def test_pickled_cache_holds_no_pixels(cache):
    copy = pickle.loads(pickle.dumps(cache))
    assert (copy.capacity, copy[1].mean()) == (0, 2)


def test_cache_divides_third_of_free_memory_among_ranks(monkeypatch):
    memory = SimpleNamespace(available=3 * 2 * 1000)
    monkeypatch.setattr(psutil, 'virtual_memory', lambda: memory)
    monkeypatch.setenv('LOCAL_WORLD_SIZE', '2')
    assert ImageCache([None] * 9, [(10, 10)] * 9, 2**30).capacity == 3
