"""Write a trained model as ONNX, checked against PyTorch."""

import argparse
import re
from pathlib import Path

from mmfacedet.cli import options
from mmfacedet.cli.result import CommandResult
from mmfacedet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = '%(prog)s [CONFIG] CHECKPOINT -o FILE.onnx [options]'
    options.add_config_arguments(parser, with_data=False)
    checkpoint = parser.add_argument(
        'checkpoint',
        help='a checkpoint file or URL; without CONFIG, its stored model '
        'config is used',
    )
    checkpoint.required = False
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        required=True,
        metavar='FILE.onnx',
        help='the file to write',
    )
    variants = parser.add_mutually_exclusive_group()
    variants.add_argument(
        '--fixed-size',
        metavar='WxH',
        help='take one float NCHW image of this size, such as 640x480, for '
        "OpenCV's dnn and other runtimes",
    )
    variants.add_argument(
        '--int8',
        metavar='PHOTOS',
        help='quantise for CPUs, calibrating on this directory of photos',
    )


def _parse_fixed_size(text: str) -> tuple[int, int]:
    """Return the width and height of ``640x480``, or of ``640`` for both."""
    from mmfacedet.inference.zoom import MAX_SIDE
    from mmfacedet.media.letterbox import SIZE_DIVISOR

    match = re.fullmatch(r'(\d{1,9})(?:x(\d{1,9}))?', text.lower())
    size = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if any(side % SIZE_DIVISOR or not 0 < side <= MAX_SIDE for side in size):
        raise InputError(
            f'--fixed-size takes WIDTHxHEIGHT in multiples of {SIZE_DIVISOR} '
            f'up to {MAX_SIDE}, such as 640x480, not {text!r}'
        )
    return size


def run(args: argparse.Namespace) -> CommandResult:
    output = args.output.expanduser()
    if output.suffix.lower() != '.onnx':
        raise InputError(f'The output must end in .onnx, unlike {output}')

    from mmfacedet.inference.sources import find_photos
    from mmfacedet.media.atomic import atomic_write, replace_named_file

    size = args.fixed_size and _parse_fixed_size(args.fixed_size)
    photos = find_photos(args.int8) if args.int8 else []
    config, checkpoint = args.config, args.checkpoint
    if checkpoint is None:
        config, checkpoint = None, config
    overrides = options.parse_cfg_options(args)

    from mmfacedet.checkpoint.loading import load_detector
    from mmfacedet.deploy import int8
    from mmfacedet.deploy.export import export
    from mmfacedet.deploy.fixed_size import export_fixed_size

    detector = load_detector(config, checkpoint, overrides)
    data: dict = dict(output=str(output))
    with replace_named_file(output) as temporary_path:
        data['differences'] = (
            export_fixed_size(detector, temporary_path, *size)
            if size
            else export(detector, temporary_path)
        )
        gaps = (f'{key} {gap:.1e}' for key, gap in data['differences'].items())
        lines = [f'Largest differences from PyTorch: {", ".join(gaps)}']
        if photos:
            with atomic_write(temporary_path) as quantised:
                int8.quantise(temporary_path, quantised, photos)
                data['int8'] = int8.compare(temporary_path, quantised, photos)
            lines.append(
                'int8 runs at {speed_up:.1f} times the speed here, and '
                'changes scores by {score_change:.3f}'.format(**data['int8'])
            )
    data['bytes'] = output.stat().st_size
    lines.append(f'Wrote {output} ({data["bytes"] / 1e6:.1f} MB)')
    return CommandResult(data, '\n'.join(lines))
