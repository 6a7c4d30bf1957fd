"""Time to accuracy: the CPU time to reach an upstream MMYOLO run's hard AP."""

import argparse
import copy
import json
import math
import tempfile
import time
from functools import partial
from pathlib import Path

from mmengine.config import Config
from mmyolo.registry import DATASETS, RUNNERS

from benchmarks.throughput import measure_images_per_second
from benchmarks.upstream import fill_mosaic_cache, to_upstream_config
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.engine import load_config
from mmfacedet.engine.optimizers.precision import cpu_has_bfloat16, enable_amp
from mmfacedet.engine.test import test

# Time budgets, as fractions of the upstream run's CPU time. The first run
# that reaches upstream's AP is reported.
TIME_FRACTIONS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--data-root', metavar='DIR', required=True, help='WIDER FACE'
    )
    parser.add_argument(
        '--config',
        default='yolov8_n_face',
        help='a baseline with a short recipe (default: %(default)s)',
    )
    parser.add_argument(
        '--minutes', type=float, default=30, help="upstream's (default: 30)"
    )
    parser.add_argument(
        '--val-step', type=int, default=1, help='score every Nth val image'
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    """Workers are off, so that the process's CPU time holds all the work."""
    options = {
        'log_level': 'ERROR',
        'randomness.seed': 0,
        'train_dataloader.batch_size': 8,
        'train_dataloader.num_workers': 0,
        'train_dataloader.persistent_workers': False,
    }
    config = partial(load_config, options=options, data_root=args.data_root)
    judge = config(args.config)
    val = judge.test_dataloader.dataset
    val.indices = list(range(0, len(DATASETS.build(val)), args.val_step))
    upstream = _train_and_test(
        to_upstream_config(judge, cached=True), 60 * args.minutes, judge
    )
    short = config(f'{args.config}_short')
    if cpu_has_bfloat16():
        enable_amp(short)
    runs, fraction = [], None
    for time_fraction in TIME_FRACTIONS:
        runs.append(
            _train_and_test(
                short, time_fraction * upstream['cpu_seconds'], judge
            )
        )
        if runs[-1]['widerface/hard'] >= upstream['widerface/hard']:
            fraction = runs[-1]['cpu_seconds'] / upstream['cpu_seconds']
            break
    results = dict(
        val_images=len(val.indices),
        stock=upstream,
        ours=runs,
        time_share=fraction,
    )
    return CommandResult(results, json.dumps(results, indent=2))


def _train_and_test(cfg: Config, seconds: float, judge: Config) -> dict:
    """Fit a whole schedule into about ``seconds``, and test as ``judge``."""
    cfg, judge = copy.deepcopy((cfg, judge))
    loader = cfg.train_dataloader
    rate = measure_images_per_second(
        cfg, loader.batch_size, min(seconds / 10, 60), time.process_time
    )
    steps = math.ceil(rate * seconds / loader.batch_size)
    images = steps * loader.batch_size
    loader.sampler = dict(type='SqrtSampler', length=images)
    cfg.train_cfg.max_epochs = 1
    cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
    with tempfile.TemporaryDirectory() as directory:
        cfg.work_dir = judge.work_dir = directory
        cfg.visualizer.name, judge.visualizer.name = (
            directory,
            f'{directory} test',
        )
        start = time.process_time()
        runner = RUNNERS.build(cfg)
        fill_mosaic_cache(runner.train_dataloader.dataset)
        runner.train()
        spent = time.process_time() - start
        scores = test(judge, Path(directory, 'epoch_1.pth'))
    return dict(scores, images=images, cpu_seconds=spent)
