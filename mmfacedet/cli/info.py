"""Show a model's parameters and GFLOPs."""

import argparse

from mmfacedet.cli import options
from mmfacedet.cli.result import CommandResult
from mmfacedet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser, with_data=False)
    parser.add_argument(
        '--shape',
        type=int,
        nargs=2,
        default=(640, 640),
        metavar=('HEIGHT', 'WIDTH'),
        help='the input to count for (default: 640 640)',
    )


def run(args: argparse.Namespace) -> CommandResult:
    height, width = args.shape
    if min(height, width) <= 0 or height % 32 or width % 32:
        raise InputError(f'--shape takes multiples of 32, not {args.shape}')
    cfg = options.build_config(args)

    from mmyolo.registry import MODELS

    from mmfacedet.models import fold
    from mmfacedet.models.complexity import measure_complexity

    model = MODELS.build(cfg.model)
    trained = measure_complexity(model, height, width)
    folded = measure_complexity(fold(model), height, width)
    data = {
        **trained._asdict(),
        'folded': folded._asdict(),
        'shape': [height, width],
    }
    lines = [
        f'{label}: {size.parameters:>10,} parameters, '
        f'{size.gflops:.2f} GFLOPs at {height}x{width}'
        for label, size in (('as trained', trained), ('folded    ', folded))
    ]
    return CommandResult(data, '\n'.join(lines))
