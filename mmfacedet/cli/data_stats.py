"""Measure and plot the sizes and positions of a data set's boxes."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mmfacedet.cli import options
from mmfacedet.cli.figure_options import add_output_argument
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError

if TYPE_CHECKING:
    from mmfacedet.formats.validation.dataset import DatasetReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'path', metavar='PATH', help='a directory, or one annotation file'
    )
    add_output_argument(parser)
    parser.add_argument(
        '--split',
        choices=['train', 'val', 'test'],
        help='measure only this split (default: all)',
    )
    options.add_reading_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    from mmfacedet.formats.validation.dataset import validate_dataset
    from mmfacedet.report.box_statistics import compute_box_statistics

    output_path = None
    if args.output:
        # Only the figure needs matplotlib, which the lite install lacks.
        from mmfacedet.report import box_plots, figure_files

        output_path = figure_files.validate_figure_path(args.output)
    report = validate_dataset(args.path, args.classes, args.data_format)
    if output_path and output_path.suffix.lower() == '.png':
        validate_outside_dataset(output_path, report)
    if args.split and args.split not in report.splits:
        raise InputError(
            f'{args.path} has no split {args.split}, only '
            f'{", ".join(report.splits)}.'
        )
    splits = [args.split] if args.split else list(report.splits)
    entries = {
        entry.record.name: entry
        for split in splits
        for entry in report.splits[split]
    }
    valid_entries = [entry for entry in entries.values() if entry.is_valid]
    statistics = compute_box_statistics(report.root, valid_entries)
    data = {
        'splits': splits,
        'skipped_images': len(entries) - len(valid_entries),
        'errors': sum(issue.is_error for issue in report.issues),
        **statistics.to_json(),
    }
    lines = [*_format_statistics(data), report.describe_classes()]
    if output_path:
        figure = box_plots.plot_box_statistics(statistics)
        figure_files.save_figure(figure, output_path)
        data['figure'] = str(output_path)
        lines.append(f'Wrote {output_path}')
    return CommandResult(data, '\n'.join(filter(None, lines)))


def validate_outside_dataset(path: Path, report: 'DatasetReport') -> None:
    """Raise if an image at ``path`` would replace or join the data set's."""
    image_paths = {
        Path(report.root, entry.record.name)
        for split in report.splits.values()
        for entry in split
    }
    directories = {x.resolve() for x in {each.parent for each in image_paths}}
    link_targets = {x.resolve() for x in image_paths if x.is_symlink()}
    parents = {path.parent.resolve(), path.resolve().parent}
    if parents & directories or path.resolve() in link_targets:
        raise InputError(
            f"{path} would become one of the data set's images. Draw into "
            'another directory.'
        )


def _format_statistics(data: dict) -> list[str]:
    ranks = ''.join(f'{rank:>9}' for rank in data['percentiles']['size'])
    lines = [
        f'{data["faces"]:,} faces in {data["images"]:,} images of '
        f'{", ".join(data["splits"])}',
        f'{"percentile":16}{ranks}',
    ]
    for key, values in data['percentiles'].items():
        cells = ''.join(f'{value:9.2f}' for value in values.values())
        lines.append(f'{key:16}{cells}')
    if data['skipped_images'] or data['errors']:
        lines.append(
            'Skipped images: {skipped_images:,}. Errors: {errors:,}. '
            '`mmfacedet data check` lists the causes.'.format(**data)
        )
    return lines
