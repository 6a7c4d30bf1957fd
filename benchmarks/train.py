"""Training speed beside upstream MMYOLO: loader, crowd step, loss and GPU."""

import argparse
import copy
import json
import os
from functools import partial

import torch
from mmengine.config import Config
from mmengine.device import get_device

from benchmarks import loader, step
from benchmarks.throughput import measure_images_per_second
from benchmarks.upstream import to_upstream_config
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.engine import load_config
from mmfacedet.engine.optimizers.precision import enable_amp

PARTS = ('loader', 'crowd', 'loss', 'gpu')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--data-root', metavar='DIR', required=True, help='WIDER FACE'
    )
    parser.add_argument(
        '--parts', nargs='+', choices=PARTS, default=PARTS, help='default: all'
    )
    parser.add_argument(
        '--batches', type=int, default=8, help='batches to time in each part'
    )
    parser.add_argument(
        '--batch-size',
        type=int,
        help='of a step (default: 4 on a CPU, 16 on a GPU, and 128 for gpu); '
        "upstream's assigner takes about 4 MB for each image x most faces",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    config = partial(
        load_config, options={'log_level': 'ERROR'}, data_root=args.data_root
    )
    device = torch.device(get_device())
    on_gpu = device.type == 'cuda'
    shape = args.batches, args.batch_size or (16 if on_gpu else 4)
    results: dict = dict(device=device.type)
    if 'loader' in args.parts:
        rates = loader.compare_loaders(
            config('adyolov5_face'), 48 * args.batches
        )
        results.update(
            loader=rates,
            loader_ratio=rates['ours'] / rates['stock'],
            loader_ratio_cached=rates['ours'] / rates['stock_cached'],
        )
    if 'crowd' in args.parts:
        crowd = step.compare_on_crowds(config('gcsem_a_b'), shape, device)
        ours, upstream = crowd['ours'], crowd['stock']
        results.update(
            crowd_step=crowd,
            crowd_step_ratio=upstream['seconds'] / ours['seconds'],
            crowd_memory_share=ours['peak_mb'] / upstream['peak_mb'],
        )
    if 'loss' in args.parts:
        results['loss_share'] = {
            name: step.measure_loss_fraction(config(name), shape, device)
            for name in ('adyolov5_face', 'gcsem_yolo_n_face')
        }
    if 'gpu' in args.parts and on_gpu:
        rates = _measure_gpu_rates(
            config('adyolov5_face'), args.batch_size or 128
        )
        best = max(rates['stock'], rates['stock_cached'])
        results.update(
            images_a_second=rates,
            gpu_ratio=rates['ours'] / best,
            gpu_ratio_accelerated=rates['accelerated'] / best,
        )
    return CommandResult(results, json.dumps(results, indent=2))


def _measure_gpu_rates(cfg: Config, batch_size: int) -> dict[str, float]:
    """Time whole runs in mixed precision, with a worker on all cores but 2."""
    workers = max((os.cpu_count() or 1) - 2, 1)
    cfg.train_dataloader.update(batch_size=batch_size, num_workers=workers)
    cfg.train_dataloader.dataset.pipeline[0].mosaic_prob = 1.0
    sides = dict(
        stock=to_upstream_config(cfg),
        stock_cached=to_upstream_config(cfg, cached=True),
    )
    for side in sides.values():
        side.optim_wrapper.type = 'AmpOptimWrapper'
    enable_amp(cfg)
    sides['accelerated'] = copy.deepcopy(cfg)
    sides['accelerated'].default_hooks.acceleration.enabled = True
    # Workers make two batches each ahead; those must be used up first.
    warm_up = 2 * workers * batch_size
    return {
        name: measure_images_per_second(side, warm_up, seconds=10)
        for name, side in dict(ours=cfg, **sides).items()
    }
