"""Train and test a small model on a composed data set, in two minutes."""

import argparse
from pathlib import Path

from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError

SUMMARY = """
AP on the composed val set, at original size:
  easy {widerface/easy:.1%}, medium {widerface/medium:.1%}, \
hard {widerface/hard:.1%}
Its detections are drawn in {picture}
This was a smoke run. Every face is the same portrait, so these figures say
nothing about real photos.

The bundled model found {photo_face_count} faces in a real photo of 29 people:
  {shipped_picture}
To find the faces in yours, run

  mmfacedet detect PHOTO -o out

To go on with the real data, download WIDER_train, WIDER_val,
wider_face_split and eval_tools from
http://shuoyang1213.me/WIDERFACE/, unpack them in one directory DIR, and run

  mmfacedet train adyolov5_face --data-root DIR --amp
  mmfacedet test adyolov5_face work_dirs/adyolov5_face/epoch_250.pth \
--data-root DIR"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--work-dir',
        type=Path,
        default=Path('work_dirs/demo'),
        metavar='DIR',
        help='where everything goes (default: %(default)s)',
    )
    parser.add_argument(
        '--epochs', type=int, metavar='N', help='train shorter or longer'
    )
    parser.add_argument(
        '--overwrite',
        action='store_true',
        help='replace files in DIR that mmfacedet did not write',
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    if args.epochs is not None and args.epochs < 1:
        raise InputError(f'--epochs must be at least 1, not {args.epochs}')
    print('Training a narrow ADYOLOv5-Face on composed crowds.', flush=True)

    from mmfacedet.engine.demo import run_demo

    result = run_demo(args.work_dir.resolve(), args.epochs, args.overwrite)
    return CommandResult(result, SUMMARY.format_map(result))
