"""The arguments of the commands that take a config."""

import argparse
import os
from typing import TYPE_CHECKING, Any

from mmfacedet.cli.result import add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.shipped import find_config

if TYPE_CHECKING:
    from mmengine.config import Config


def add_config_arguments(
    parser: argparse.ArgumentParser,
    with_data: bool = True,
    config_required: bool = True,
) -> None:
    config = parser.add_argument(
        'config', help="a config file or a shipped config's name"
    )
    # Before Python 3.12, nargs='?' loses a positional that follows an option.
    config.required = config_required
    if with_data:
        parser.add_argument(
            '--data-root',
            metavar='DIR',
            help='WIDER FACE, your own YOLO, COCO, VOC or RetinaFace data, or '
            'the output of `mmfacedet label`',
        )
        add_reading_arguments(parser)
        parser.add_argument(
            '--skip-faulty',
            action='store_true',
            help='leave out images whose files or labels have errors',
        )
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='change settings, as in train_cfg.max_epochs=50 or a.b="[1,2]"',
    )
    add_json_flag(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--classes',
        nargs='+',
        action='extend',
        metavar='NAME',
        help='the classes that are faces (default: selected by name)',
    )
    parser.add_argument(
        '--data-format',
        choices=[
            'coco',
            'yolo',
            'voc',
            'retinaface',
            'widerface',
            'model_labels',
        ],
        help='which annotations to read, if a directory holds several formats',
    )


def get_dataset_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the given arguments of ``FaceFolderDataset``."""
    settings = {
        'classes': getattr(args, 'classes', None),
        'format': getattr(args, 'data_format', None),
        'skip_faulty': getattr(args, 'skip_faulty', None),
    }
    return {key: value for key, value in settings.items() if value}


def add_runner_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--work-dir',
        metavar='DIR',
        help='where logs and results go (default: work_dirs/<config>)',
    )
    parser.add_argument(
        '--launcher',
        choices=['none', 'pytorch', 'slurm', 'mpi'],
        default='none',
        help='what started the processes of a distributed job',
    )
    parser.add_argument(
        '--local-rank',
        '--local_rank',
        type=int,
        default=0,
        help='set by the launcher',
    )


def parse_cfg_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the ``--cfg-options`` values by dotted key."""
    for option in args.cfg_options:
        if '=' not in option:
            raise InputError(f'--cfg-options takes KEY=VALUE, not {option!r}')

    from mmfacedet.config.overrides import parse_options

    return parse_options(args.cfg_options)


def build_config(args: argparse.Namespace) -> 'Config':
    """Load the config, and apply the arguments above to it."""
    path = find_config(args.config)
    overrides = parse_cfg_options(args)

    from mmfacedet.engine import load_config

    data_root = getattr(args, 'data_root', None)
    cfg = load_config(path, overrides, data_root, get_dataset_options(args))
    evaluator = cfg.get('test_evaluator')
    if getattr(args, 'submission_dir', None) and (
        args.dataset != 'fddb'
        and isinstance(evaluator, dict)
        and evaluator.get('type') == 'FaceCocoMetric'
    ):
        raise InputError(
            '--submission-dir is for WIDER FACE. For other images, use '
            '--json-prefix or `mmfacedet detect`.'
        )
    if 'launcher' in args:
        os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
        cfg.launcher = args.launcher
        cfg.work_dir = args.work_dir or cfg.work_dir
    return cfg
