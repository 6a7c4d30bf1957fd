"""Train and score several configs with several seeds, and write a table."""

import argparse
import math
from pathlib import Path

from mmfacedet.cli import options
from mmfacedet.cli.result import CommandResult, add_overwrite_flag
from mmfacedet.errors import InputError
from mmfacedet.media.output_directory import OutputDirectory
from mmfacedet.shipped import find_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument(
        'other_configs',
        nargs='*',
        metavar='config',
        help='the configs to compare with the first one',
    )
    parser.add_argument(
        '--seeds',
        type=int,
        default=3,
        metavar='N',
        help='runs for each config, with the seeds 0 to N-1 (default: 3)',
    )
    parser.add_argument(
        '--short', action='store_true', help='train with the short recipe'
    )
    parser.add_argument(
        '--width',
        type=float,
        metavar='FACTOR',
        help="every model's widen_factor, such as 0.25",
    )
    parser.add_argument(
        '--amp', action='store_true', help='train in mixed precision'
    )
    parser.add_argument(
        '--work-dir',
        default='work_dirs/study',
        metavar='DIR',
        help='for runs and tables; studies in one directory share equal runs '
        '(default: %(default)s)',
    )
    parser.add_argument(
        '--name',
        default='study',
        help='the stem of the table files (default: %(default)s)',
    )
    parser.add_argument(
        '--table-only',
        action='store_true',
        help='tabulate the finished runs, and train nothing',
    )
    add_overwrite_flag(parser)


def _validate_arguments(args: argparse.Namespace) -> None:
    if args.seeds < 1:
        raise InputError(f'--seeds must be at least 1, not {args.seeds}')
    if args.width is not None and not 0 < args.width < math.inf:
        raise InputError(f'--width must be above 0, not {args.width}')
    if not args.name or Path(args.name).name != args.name:
        raise InputError(f'--name takes a file stem, not {args.name!r}')


def _find_config_paths(configs: list[str]) -> dict[str, Path]:
    """Map each row's label, which is its config's stem, to the file."""
    paths: dict[str, Path] = {}
    for path in map(find_config, configs):
        if path.stem in paths:
            raise InputError(
                f'{paths[path.stem]} and {path} would both be the row '
                f'{path.stem}. Rename or omit one.'
            )
        paths[path.stem] = path
    return paths


def run(args: argparse.Namespace) -> CommandResult:
    _validate_arguments(args)
    paths = _find_config_paths([args.config, *args.other_configs])
    overrides = options.parse_cfg_options(args)

    from mmfacedet.engine import load_config
    from mmfacedet.engine.optimizers.precision import enable_amp
    from mmfacedet.engine.study.study import Study
    from mmfacedet.engine.study.tables import format_markdown

    # The path is part of a run's digest, so each spelling must give the same.
    data_root = args.data_root and Path(args.data_root).expanduser().resolve()
    dataset_options = options.get_dataset_options(args)
    configs = {
        name: load_config(
            path, overrides, data_root, dataset_options, args.short, args.width
        )
        for name, path in paths.items()
    }
    for cfg in configs.values() if args.amp else ():
        enable_amp(cfg)
    output = OutputDirectory(args.work_dir, args.overwrite)
    study = Study(configs, args.seeds, output, args.name)
    if not args.table_only:
        study.complete_runs()
    rows = study.write_tables()
    files = {key: str(path) for key, path in study.table_paths.items()}
    text = format_markdown(rows, study.caption)
    return CommandResult(
        dict(rows=rows, files=files),
        f'{text}\nWrote {", ".join(files.values())}',
    )
