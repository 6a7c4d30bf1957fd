"""Testing on WIDER's val beside upstream MMYOLO, with the same weights."""

import argparse
import json
import tempfile
import time

from mmengine.runner import Runner

from benchmarks.upstream import to_upstream_config
from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.cli import options
from mmfacedet.cli.result import CommandResult
from mmfacedet.engine.test import test
from mmfacedet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument('checkpoint', help='of a model with a YOLO head')


def run(args: argparse.Namespace) -> CommandResult:
    """Time each side from its config to its AP, by our metric on both."""
    cfg = options.build_config(args)
    if cfg.test_dataloader.dataset.get('indices'):
        raise InputError(
            'Upstream sorts images by shape, so indices would pick others. '
            'Name a shorter test_dataloader.dataset.ann_file instead.'
        )
    cfg.log_level = 'ERROR'
    with tempfile.TemporaryDirectory() as cfg.work_dir:
        stock_cfg = to_upstream_config(cfg)
        stock_cfg.custom_hooks = None
        stock_cfg.env_cfg.cudnn_benchmark = False
        start = time.perf_counter()
        ours = test(cfg, args.checkpoint)
        middle = time.perf_counter()
        runner = Runner.from_cfg(stock_cfg)
        weights = read_checkpoint(args.checkpoint)['state_dict']
        runner.model.load_state_dict(
            {k: v for k, v in weights.items() if '.loss_' not in k}
        )
        upstream = runner.test()
        end = time.perf_counter()
    results = dict(
        ours=dict(ours, seconds=middle - start),
        stock=dict(upstream, seconds=end - middle),
        test_ratio=(end - middle) / (middle - start),
    )
    return CommandResult(results, json.dumps(results, indent=2))
