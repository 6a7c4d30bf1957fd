"""Score a checkpoint or an ONNX file on WIDER FACE, FDDB or your data."""

import argparse
from pathlib import Path

from mmfacedet.cli import options
from mmfacedet.cli.result import CommandResult
from mmfacedet.errors import InputError
from mmfacedet.shipped import CONFIG_DIR

# Supplies the data set, the metric and the threshold for an ONNX file.
_ONNX_CONFIG = CONFIG_DIR / '_base_/widerface.py'


def parse_test_size(text: str) -> int | None:
    return None if text.lower() == 'original' else int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        '%(prog)s CONFIG CHECKPOINT [options]\n'
        '       %(prog)s [CONFIG] --model FILE.onnx [options]'
    )
    options.add_config_arguments(parser, config_required=False)
    checkpoint = parser.add_argument(
        'checkpoint', help='a checkpoint file or URL'
    )
    checkpoint.required = False
    parser.add_argument(
        '--model',
        metavar='FILE.onnx',
        help='an exported model, YuNet or SCRFD, tested with zoom unless '
        '--test-size is given',
    )
    options.add_runner_arguments(parser)
    parser.add_argument(
        '--dataset',
        choices=['widerface-test', 'fddb'],
        help="test on this in place of the config's set, WIDER's val",
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        '--test-size',
        type=parse_test_size,
        default=argparse.SUPPRESS,
        metavar='N|original',
        help='a single pass at this longer side in pixels, or at the '
        "original size (default: the config's, 640)",
    )
    size.add_argument(
        '--tta', action='store_true', help='merge several sizes and flips'
    )
    size.add_argument(
        '--zoom',
        action='store_true',
        help='coarse-to-fine inference, the default of `detect`',
    )
    size.add_argument(
        '--full-resolution-zoom',
        action='store_true',
        help='zoom that starts at full resolution, as `detect --size '
        'original` does',
    )
    parser.add_argument(
        '--float32',
        action='store_true',
        help='do not use bfloat16 on a processor that has it',
    )
    parser.add_argument(
        '--submission-dir',
        metavar='DIR',
        help="write the detections in WIDER's or FDDB's format",
    )
    parser.add_argument(
        '--out', metavar='FILE.pkl', help="write MMYOLO's prediction dump"
    )
    parser.add_argument(
        '--show-dir',
        metavar='DIR',
        help='a directory for drawn detections',
    )
    parser.add_argument(
        '--overwrite',
        action='store_true',
        help='replace drawings and FDDB results that mmfacedet did not write',
    )
    parser.add_argument(
        '--json-prefix',
        metavar='PREFIX',
        help="write COCO's result JSON, for `report`, to PREFIX.bbox.json",
    )
    parser.add_argument(
        '--show', action='store_true', help='show each image in a window'
    )
    parser.add_argument(
        '--wait-time', type=float, default=2, help='seconds for each image'
    )
    parser.add_argument(
        '--deploy', action='store_true', help='always on: models are folded'
    )


def _resolve_model_arguments(args: argparse.Namespace) -> None:
    """Move an ONNX positional to ``args.model``, and fill in its defaults."""
    for name in 'config', 'checkpoint':
        value = getattr(args, name) or ''
        if value.lower().endswith('.onnx') and not args.model:
            args.model = value
            setattr(args, name, None)
    if not args.model:
        if not args.checkpoint:
            raise InputError('Give CONFIG CHECKPOINT, or --model FILE.onnx.')
        return
    if not args.model.lower().endswith('.onnx'):
        raise InputError(
            f'--model takes an .onnx file, not {args.model}. Give a '
            'checkpoint as CONFIG CHECKPOINT.'
        )
    if args.checkpoint:
        raise InputError(
            f'{args.model} holds its weights; drop the checkpoint'
        )
    if args.tta or args.launcher != 'none':
        raise InputError('--tta and --launcher do not apply to an ONNX file.')
    args.config = args.config or str(_ONNX_CONFIG)
    args.work_dir = args.work_dir or f'work_dirs/{Path(args.model).stem}_onnx'


def run(args: argparse.Namespace) -> CommandResult | None:
    _resolve_model_arguments(args)
    if args.dataset == 'widerface-test' and not args.submission_dir:
        raise InputError(
            "WIDER's test split has no public ground truth, so it needs "
            '--submission-dir.'
        )
    if args.dataset == 'fddb' and not args.data_root:
        raise InputError('FDDB needs --data-root.')
    if args.out and not args.out.endswith(('.pkl', '.pickle')):
        raise InputError(f'--out must end in .pkl, unlike {args.out}')
    cfg = options.build_config(args)

    from mmengine.dist import get_rank

    from mmfacedet.engine import test
    from mmfacedet.engine.zoom import enable_zoom, use_onnx_model
    from mmfacedet.inference.zoom import Size

    if args.dataset == 'widerface-test':
        test.use_wider_test(cfg)
    elif args.dataset == 'fddb':
        test.use_fddb(cfg, args.data_root)
        cfg.test_evaluator.overwrite = args.overwrite
    zoom_size: Size = 'original' if args.full_resolution_zoom else 'zoom'
    uses_zoom = args.zoom or args.full_resolution_zoom
    if args.model:
        use_onnx_model(cfg, args.model, getattr(args, 'test_size', zoom_size))
    elif 'test_size' in args:
        test.set_test_size(cfg, args.test_size)
    elif args.tta:
        test.enable_tta(cfg)
    elif uses_zoom:
        enable_zoom(cfg, zoom_size)
    if uses_zoom or args.float32:
        cfg.test_bfloat16 = False
    if args.submission_dir:
        cfg.test_evaluator.submission_dir = args.submission_dir
    if args.show_dir:
        test.enable_drawing(cfg, args.show_dir, args.overwrite)
    if args.show:
        shown = dict(draw=True, show=True, wait_time=args.wait_time)
        cfg.default_hooks.visualization.update(
            shown, type='FaceVisualizationHook'
        )
    metrics = test.test(cfg, args.checkpoint, args.out, args.json_prefix)
    if get_rank():
        return None
    lines = [f'{name}: {value:.4f}' for name, value in metrics.items()]
    return CommandResult(metrics, '\n'.join(lines))
