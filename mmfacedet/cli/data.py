"""Check a data set, or plot the sizes and positions of its boxes."""

import argparse
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmfacedet.cli import data_stats, options
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError

if TYPE_CHECKING:
    from mmfacedet.formats.validation.dataset import DatasetReport, ImageEntry

# The root of a face's area, in pixels.
_SIZE_BIN_EDGES = (8, 16, 32, 64, 128, 256)
_MAX_SHOWN_ISSUES = 10
_BAR_WIDTH = 40
_CHECK_HELP = 'Check a data set: its format, its faces and its issues.'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest='action', required=True)
    check = actions.add_parser(
        'check', help=_CHECK_HELP, description=_CHECK_HELP
    )
    check.add_argument(
        'path', metavar='PATH', help='a directory, or one annotation file'
    )
    options.add_reading_arguments(check)
    check.add_argument(
        '--decode',
        action='store_true',
        help='decode every image, to find damage between its start and end',
    )
    check.add_argument(
        '--all',
        action='store_true',
        help=f'print every issue, not the first {_MAX_SHOWN_ISSUES} of each '
        'kind',
    )
    check.add_argument(
        '--draw',
        metavar='FILE.png',
        help='draw training samples as the model sees them',
    )
    check.add_argument(
        '--config',
        default='facedet_nano_finetune',
        help='whose augmentation to draw (default: %(default)s)',
    )
    check.add_argument(
        '--seed', type=int, default=0, help='of the drawing (default: 0)'
    )
    add_json_flag(check)
    data_stats.add_arguments(
        actions.add_parser(
            'stats', help=data_stats.__doc__, description=data_stats.__doc__
        )
    )


def run(args: argparse.Namespace) -> CommandResult:
    if args.action == 'stats':
        return data_stats.run(args)

    from mmfacedet.formats.validation.dataset import validate_dataset

    if args.draw and not args.draw.lower().endswith(('.png', '.jpg')):
        raise InputError(
            f'--draw must end in .png or .jpg, unlike {args.draw}'
        )
    report = validate_dataset(
        args.path, args.classes, args.data_format, args.decode
    )
    data = _summarise_dataset(report)
    lines = [
        *_format_overview(report, data),
        '',
        *_format_issues(report, data, args.all),
    ]
    if args.draw:
        _draw_samples(args, report)
        data['picture'] = args.draw
        lines.append(f'Drew {args.draw}')
    return CommandResult(data, '\n'.join(lines), int(data['errors'] > 0))


def _count_entries(entries: list['ImageEntry']) -> dict[str, int]:
    return {
        'images': len(entries),
        'faces': sum(entry.faces for entry in entries),
        'backgrounds': sum(not entry.faces for entry in entries),
    }


def _summarise_dataset(report: 'DatasetReport') -> dict[str, Any]:
    import numpy as np

    entries = [entry for split in report.splits.values() for entry in split]
    boxes = np.concatenate([entry.record.boxes for entry in entries])
    ignored = np.concatenate([entry.record.ignored for entry in entries])
    sizes = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], 1))[~ignored]
    sizes = sizes[~np.isnan(sizes)]
    names = [f'{a}-{b}' for a, b in pairwise((0, *_SIZE_BIN_EDGES))]
    names.append(f'{_SIZE_BIN_EDGES[-1]}+')
    bin_indices = np.digitize(sizes.round(2), _SIZE_BIN_EDGES)
    counts = np.bincount(bin_indices, minlength=len(names)).tolist()
    errors = sum(issue.is_error for issue in report.issues)
    return {
        'format': report.format,
        **_count_entries(entries),
        'ignored': int(ignored.sum()),
        'splits': {
            name: _count_entries(x) for name, x in report.splits.items()
        },
        'classes': report.classes,
        'median_size': round(float(np.median(sizes)), 1)
        if len(sizes)
        else None,
        'sizes': dict(zip(names, counts, strict=True)),
        'errors': errors,
        'warnings': len(report.issues) - errors,
        'faults': [
            {
                'kind': issue.type,
                'error': issue.is_error,
                'file': issue.file,
                'line': issue.line or None,
                'image': issue.image,
                'message': issue.message,
            }
            for issue in report.issues
        ],
    }


def _format_overview(
    report: 'DatasetReport', data: dict[str, Any]
) -> list[str]:
    lines = [f'Format: {report.format}', '']
    lines.append(f'{"":7}{"images":>10}{"faces":>12}{"backgrounds":>13}')
    for name, row in (data['splits'] | {'all': data}).items():
        lines.append(
            f'{name:7}{row["images"]:10,}{row["faces"]:12,}'
            f'{row["backgrounds"]:13,}'
        )
    if data['ignored']:
        lines.append(
            f'Marked to be ignored: {data["ignored"]:,} of the faces.'
        )
    if 'val' not in report.splits:
        lines.append('There is no val split, so training holds images out.')
    if classes := report.describe_classes():
        lines.append(classes)
    if data['median_size'] is not None:
        lines += ['', f'Face size in pixels, median {data["median_size"]:g}']
        max_count = max(data['sizes'].values())
        for name, count in data['sizes'].items():
            bar = '#' * round(_BAR_WIDTH * count / max_count)
            lines.append(f'{name:>7}{count:10,}  {bar}'.rstrip())
    return lines


def _format_issues(
    report: 'DatasetReport', data: dict[str, Any], show_all: bool
) -> list[str]:
    lines = []
    seen: Counter[str] = Counter()
    for issue in report.issues:
        seen[issue.type] += 1
        if show_all or seen[issue.type] <= _MAX_SHOWN_ISSUES:
            level = 'error' if issue.is_error else 'warning'
            text = str(issue).replace(f'{report.root}/', '')
            lines.append(f'{level} [{issue.type}] {text}')
    lines += [
        f'{count - _MAX_SHOWN_ISSUES:,} more of {issue_type}; --all lists '
        'them.'
        for issue_type, count in seen.items()
        if count > _MAX_SHOWN_ISSUES and not show_all
    ]
    return [
        *lines,
        'Errors: {errors:,}. Warnings: {warnings:,}.'.format(**data),
    ]


def _draw_samples(args: argparse.Namespace, report: 'DatasetReport') -> None:
    target = Path(args.draw).expanduser().resolve()
    data_stats.validate_outside_dataset(target, report)

    from mmfacedet.config.loading import (
        set_dataset_options,
        use_custom_dataset,
    )
    from mmfacedet.engine import load_config
    from mmfacedet.engine.samples import draw_samples

    cfg = load_config(args.config, data_root=args.path)
    use_custom_dataset(cfg)
    set_dataset_options(
        cfg, options.get_dataset_options(args) | {'skip_faulty': True}
    )
    draw_samples(cfg, target, args.seed)
