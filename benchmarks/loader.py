"""Training samples a second on one core, ours beside MMYOLO's."""

import copy
import time
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import COLLATE_FUNCTIONS
from mmyolo.registry import DATASETS, MODELS

from benchmarks.measurement import measure_seconds
from benchmarks.upstream import fill_mosaic_cache, to_upstream_config
from mmfacedet.datasets import FaceDataset

BATCH = 16


def sample_batches(
    cfg: Config, dataset: FaceDataset, indices: np.ndarray
) -> Iterator[dict]:
    """Collate a batch for each row of (batches, size) image indices."""
    collate = COLLATE_FUNCTIONS.get(cfg.train_dataloader.collate_fn.type)
    for row in indices.tolist():
        yield collate([dataset[index] for index in row])


def compare_loaders(cfg: Config, samples: int) -> dict[str, float]:
    """Return each pipeline's samples a second, after its first epoch.

    Every sample is a mosaic of four. Upstream jitters colours in the loader
    and we do on the training device; ``ours_with_cpu_jitter`` adds that work.
    """
    cfg.train_dataloader.dataset.pipeline[0].mosaic_prob = 1.0
    uncached = copy.deepcopy(cfg)
    uncached.train_dataloader.dataset.cache_gb = 0
    threads = cv2.getNumThreads(), torch.get_num_threads()
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    rates = dict(
        ours=_measure_sample_rate(cfg, samples),
        ours_without_cache=_measure_sample_rate(uncached, samples),
        stock=_measure_sample_rate(to_upstream_config(cfg), samples),
        stock_cached=_measure_sample_rate(
            to_upstream_config(cfg, cached=True), samples
        ),
    )
    jitter = MODELS.build(cfg.model.data_preprocessor.batch_augments[0])
    pixels = torch.rand(BATCH, 640, 640, 3).permute(0, 3, 1, 2)
    call = partial(jitter, pixels, {})
    extra = min(measure_seconds(call, pixels.device) for _ in range(3)) / BATCH
    rates['ours_with_cpu_jitter'] = 1 / (1 / rates['ours'] + extra)
    cv2.setNumThreads(threads[0])
    torch.set_num_threads(threads[1])
    return rates


def _measure_sample_rate(cfg: Config, samples: int) -> float:
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    for index in range(dataset.images.capacity):
        dataset.images[index]
    np.random.seed(0)
    fill_mosaic_cache(dataset)
    indices = np.random.randint(len(dataset), size=(samples // BATCH, BATCH))
    start = time.perf_counter()
    for _ in sample_batches(cfg, dataset, indices):
        pass
    return indices.size / (time.perf_counter() - start)
