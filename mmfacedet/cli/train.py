"""Train a detector."""

import argparse

from mmfacedet.cli import options
from mmfacedet.cli.result import CommandResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    options.add_runner_arguments(parser)
    parser.add_argument(
        '--keep-classes',
        action='store_true',
        help='predict the class of each face (default: merge all into one)',
    )
    parser.add_argument(
        '--amp', action='store_true', help='train in mixed precision'
    )
    parser.add_argument(
        '--accelerate',
        action='store_true',
        help='use CUDA graphs and torch.compile, if their first step matches '
        'the plain one',
    )
    parser.add_argument(
        '--resume',
        nargs='?',
        const=True,
        default=False,
        metavar='CHECKPOINT',
        help='continue from a checkpoint, by default the newest in --work-dir',
    )


def run(args: argparse.Namespace) -> CommandResult | None:
    cfg = options.build_config(args)

    from mmfacedet.config.classes import keep_classes
    from mmfacedet.engine.hooks.checkpoint import BEST, list_checkpoints
    from mmfacedet.engine.train import train

    if args.keep_classes:
        keep_classes(cfg)
    resume = True if args.resume == 'auto' else args.resume
    runner = train(cfg, args.amp, resume, args.accelerate)
    if runner.rank:
        return None
    files = {
        label: str(list(paths)[-1])
        for label, prefix in (('last', ''), ('best', BEST))
        if (paths := list_checkpoints(runner.work_dir, prefix))
    }
    lines = [f'{label} checkpoint: {path}' for label, path in files.items()]
    return CommandResult(
        {'work_dir': runner.work_dir, **files}, '\n'.join(lines)
    )
