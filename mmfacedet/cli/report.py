"""Show which faces detectors miss, and compare them, on one HTML page."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mmfacedet.cli import options
from mmfacedet.cli.result import (
    CommandResult,
    add_json_flag,
    add_overwrite_flag,
)

if TYPE_CHECKING:
    from mmfacedet.report.analysis import BenchmarkMetrics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'results',
        nargs='+',
        metavar='RESULTS',
        help='WIDER FACE submission directories, FDDB detection files and '
        "JSON results; each benchmark's first is the baseline",
    )
    parser.add_argument('--gt', metavar='DIR', help="WIDER FACE's data root")
    parser.add_argument('--root', metavar='DIR', help="FDDB's data root")
    parser.add_argument(
        '--data-root',
        metavar='DIR',
        help='any data set that `data check` reads, scored in COCO style',
    )
    options.add_reading_arguments(parser)
    parser.add_argument(
        '--published',
        nargs='+',
        action='extend',
        metavar='DIR',
        help="directories with published methods' curves (default: "
        'eval_tools and compareROC in the data roots)',
    )
    parser.add_argument(
        '--vector-formats',
        nargs='+',
        action='extend',
        type=str.lower,
        choices=['pdf', 'svg'],
        help='also save each plot in these formats',
    )
    parser.add_argument(
        '-o',
        '--out',
        default='work_dirs/report',
        metavar='DIR',
        help='where report.html and the plots go (default: %(default)s)',
    )
    parser.add_argument(
        '--names',
        nargs='+',
        metavar='NAME',
        help='one for each result set (default: from the paths)',
    )
    parser.add_argument(
        '--recall',
        type=float,
        default=0.8,
        metavar='FRACTION',
        help='find the threshold for this recall (default: %(default)s)',
    )
    parser.add_argument(
        '--gallery',
        type=int,
        default=12,
        metavar='N',
        help='crops in each gallery; 0 leaves photos out '
        '(default: %(default)s)',
    )
    parser.add_argument(
        '--partial',
        action='store_true',
        help='accept missing images, and score those that all sets share',
    )
    add_overwrite_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    from mmfacedet.report.build import write_report

    report = write_report(
        args.results,
        args.out,
        widerface=args.gt,
        fddb=args.root,
        labelled=args.data_root,
        classes=args.classes,
        data_format=args.data_format,
        published=args.published,
        vector_formats=args.vector_formats or (),
        names=args.names,
        recall=args.recall,
        gallery=args.gallery,
        partial=args.partial,
        overwrite=args.overwrite,
    )
    data = {
        'page': str(report.page),
        'plots': list(map(str, report.plots)),
        **{key: part.to_json() for key, part in report.findings.items()},
    }
    lines = [
        line
        for part in report.findings.values()
        for line in _format_summary_lines(part)
    ]
    lines.append(
        f'Wrote {report.page} and {len(report.plots)} plots beside it'
    )
    return CommandResult(data, '\n'.join(lines))


def _format_summary_lines(findings: 'BenchmarkMetrics') -> Iterator[str]:
    benchmark = findings.benchmark
    for index, label in enumerate(benchmark.labels):
        yield f'{label}: {benchmark.results[index]}'
        yield f'   test protocol: {benchmark.describe_protocol(index)}'
        for key, gain in findings.differences[index].items():
            interval = f' ({gain.interval})' if gain.interval else ''
            yield f'   {key} {gain.points} points{interval}: {gain.verdict}'
    yield from benchmark.notes
