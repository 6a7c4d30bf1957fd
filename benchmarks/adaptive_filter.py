"""Work and CPU time of a training step with and without ATW's filter."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from mmengine.model import BaseModel
from mmyolo.registry import MODELS
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.assigner import make_batch
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.config.loading import load_config


def compare_filter_settings(
    config: str = 'gcsem_yolo_n_face',
    side: int = 640,
    face_count: int = 100,
    repeat_count: int = 9,
) -> dict:
    """Measure an untrained model on one image of noise with random faces.

    Returns:
        For ``filtered`` and ``unfiltered``: ``priors``; the numbers of them
        with a gradient, ``class_loss_priors`` and ``box_loss_priors``; the
        ``gflops`` of the forward and backward pass; and the median CPU time
        of that pass, ``step_seconds``, and of the assignment, the loss and
        its backward pass alone, ``loss_seconds``.
    """
    torch.manual_seed(0)
    model = MODELS.build(load_config(config).model)
    model.init_weights()
    model.train()
    image = torch.rand(1, 3, side, side)
    boxes = make_batch(1, face_count, (4, 32), (side, side))[4][0]
    # Each row is an image index, a class and a box.
    rows = torch.cat((boxes.new_zeros(face_count, 2), boxes), 1)
    samples = dict(bboxes_labels=rows, img_metas=[{}])
    with torch.no_grad():
        outputs = model(image)
    run_loss = partial(_backpropagate_to_outputs, model, outputs, samples)

    def run_step() -> None:
        model.parse_losses(model.loss(image, samples))[0].backward()

    assigner = model.bbox_head.assigner
    percentiles = dict(filtered=assigner.percentile, unfiltered=None)
    results = {}
    for name, percentile in percentiles.items():
        assigner.percentile = percentile
        with FlopCounterMode(display=False) as counter:
            run_step()
        class_logits, _, box_logits = run_loss()
        results[name] = dict(
            priors=sum(level[0, 0].numel() for level in class_logits),
            class_loss_priors=sum(
                int(level.grad.any(1).sum()) for level in class_logits
            ),
            box_loss_priors=sum(
                int(level.grad.flatten(2).any(2).sum()) for level in box_logits
            ),
            gflops=counter.get_total_flops() / 1e9,
        )
    for key, call in ('step_seconds', run_step), ('loss_seconds', run_loss):
        # The settings alternate, so that other load affects both alike.
        times: dict[str, list[float]] = {name: [] for name in percentiles}
        for name in [*percentiles] * repeat_count:
            assigner.percentile = percentiles[name]
            times[name].append(_measure_cpu_seconds(call))
        for name, seconds in times.items():
            results[name][key] = statistics.median(seconds)
    return results


def _backpropagate_to_outputs(
    model: BaseModel, outputs: tuple, samples: dict
) -> list[list]:
    """Return copies of the head's output maps, with the loss's gradients."""
    maps = [[x.detach().requires_grad_() for x in group] for group in outputs]
    losses = model.bbox_head.loss_by_outputs(maps, samples)
    model.parse_losses(losses)[0].backward()
    return maps


def _measure_cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    results = compare_filter_settings()
    return CommandResult(results, json.dumps(results, indent=2))
