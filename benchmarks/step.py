"""Times a training step on dense images, and the loss within a step."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from mmengine.config import Config
from mmengine.optim import build_optim_wrapper
from mmyolo.registry import DATASETS, MODELS

from benchmarks.loader import sample_batches
from benchmarks.measurement import measure_peak_megabytes, measure_seconds
from benchmarks.upstream import to_upstream_config
from mmfacedet.errors import InputError

CROWD_EVENT = '0--Parade'


def _sample_crowd_batches(
    cfg: Config, shape: tuple[int, int], event: str = ''
) -> list:
    """Draw (batches, size) seeded mosaics from one event, or from all."""
    cfg.train_dataloader.dataset.pipeline[0].mosaic_prob = 1.0
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    chosen = [
        index
        for index, record in enumerate(dataset.records)
        if record.name.startswith(event)
    ]
    if not chosen:
        raise InputError(f'The training set has no images of {event}.')
    dataset.get_subset_(chosen)
    np.random.seed(0)
    indices = np.random.randint(len(dataset), size=shape)
    return list(sample_batches(cfg, dataset, indices))


def _build_train_step(cfg: Config, device: torch.device) -> tuple:
    """Return a fresh model and its step, in float32."""
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    model.init_weights()
    model.to(device).train()
    optimizer = build_optim_wrapper(model, cfg.optim_wrapper)
    # The rate of an early warm-up step; the full one could diverge.
    for group in optimizer.param_groups:
        group['lr'] = 1e-5
    return model, partial(model.train_step, optim_wrapper=optimizer)


def _measure_total_seconds(
    call: Callable, items: list, device: torch.device
) -> float:
    call(items[0])
    return sum(measure_seconds(partial(call, item), device) for item in items)


def compare_on_crowds(
    cfg: Config, shape: tuple[int, int], device: torch.device
) -> dict:
    """Return both sides' mean seconds a step and their highest peak."""
    batches = _sample_crowd_batches(cfg, shape, CROWD_EVENT)
    most = [
        int(
            batch['data_samples']['bboxes_labels'][:, 0]
            .long()
            .bincount()
            .max()
        )
        for batch in batches
    ]
    results: dict = dict(batch_size=shape[1], most_faces_an_image=most)
    for name, side in ('ours', cfg), ('stock', to_upstream_config(cfg)):
        _, step = _build_train_step(side, device)
        densest = partial(step, batches[np.argmax(most)])
        results[name] = dict(
            seconds=_measure_total_seconds(step, batches, device)
            / len(batches),
            peak_mb=measure_peak_megabytes(densest, device),
        )
    return results


def measure_loss_fraction(
    cfg: Config, shape: tuple[int, int], device: torch.device
) -> float:
    """Return the fraction of a step in assignment, loss and its backward."""
    batches = _sample_crowd_batches(cfg, shape)
    model, step = _build_train_step(cfg, device)
    with torch.no_grad():
        inputs = [model.data_preprocessor(batch, True) for batch in batches]
        cases = [(model(x['inputs']), x['data_samples']) for x in inputs]

    def loss(case: tuple) -> None:
        maps = [[m.detach().requires_grad_() for m in ms] for ms in case[0]]
        losses = model.bbox_head.loss_by_outputs(maps, case[1])
        model.parse_losses(losses)[0].backward()

    total = _measure_total_seconds(step, batches, device)
    return _measure_total_seconds(loss, cases, device) / total
