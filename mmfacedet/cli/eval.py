"""Score any detector's output files on WIDER FACE or FDDB."""

import argparse
from collections.abc import Collection

from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.evaluation.coverage import validate_coverage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    benchmarks = parser.add_subparsers(dest='benchmark', required=True)

    wider = benchmarks.add_parser('widerface', help='easy, medium and hard AP')
    wider.add_argument(
        'detections', metavar='DIR', help='holds <event>/<image>.txt'
    )
    wider.add_argument(
        '--gt',
        required=True,
        metavar='DIR',
        help='the data root, eval_tools, or its ground_truth directory',
    )
    wider.set_defaults(score=_score_widerface)

    fddb = benchmarks.add_parser(
        'fddb', help='true positive rates at 1,000 false positives'
    )
    fddb.add_argument(
        'detections', metavar='FILE', help='boxes or ellipses for all folds'
    )
    fddb.add_argument(
        '--root',
        required=True,
        metavar='DIR',
        help='holds FDDB-folds and the images',
    )
    fddb.add_argument(
        '--roc', metavar='DIR', help='write DiscROC.txt and ContROC.txt here'
    )
    fddb.add_argument(
        '--overwrite',
        action='store_true',
        help='replace curve files that mmfacedet did not write',
    )
    fddb.set_defaults(score=_score_fddb)

    for benchmark in (wider, fddb):
        benchmark.add_argument(
            '--partial',
            action='store_true',
            help='score the images that are there, even if others are missing',
        )
        add_json_flag(benchmark)


def run(args: argparse.Namespace) -> CommandResult:
    return args.score(args)


def _score_widerface(args: argparse.Namespace) -> CommandResult:
    from mmfacedet.evaluation.widerface import evaluate_submission
    from mmfacedet.formats.widerface_submission import read_submission
    from mmfacedet.formats.widerface_truth import read_ground_truth

    ground_truth = read_ground_truth(args.gt)
    detections = read_submission(args.detections, ground_truth)
    coverage = _check_coverage(args, detections, ground_truth)
    result = evaluate_submission(args.detections, detections, ground_truth)
    return CommandResult({**result.metrics, **coverage}, str(result))


def _score_fddb(args: argparse.Namespace) -> CommandResult:
    from mmfacedet.evaluation.fddb import evaluate_file
    from mmfacedet.formats import fddb

    ground_truth = fddb.read_folds(args.root)
    detections = fddb.read_detections(args.detections, ground_truth)
    coverage = _check_coverage(args, detections, ground_truth)
    sizes = fddb.read_image_sizes(args.root, detections)
    result = evaluate_file(args.detections, detections, ground_truth, sizes)
    if args.roc:
        result.write_curves(args.roc, args.overwrite)
    return CommandResult(
        {**result.get_rates(), 'shape': result.shape, **coverage}, str(result)
    )


def _check_coverage(
    args: argparse.Namespace,
    present: Collection[str],
    ground_truth: Collection[str],
) -> dict[str, int | bool]:
    """Reject missing images unless ``--partial``; describe what is there."""
    if not args.partial:
        validate_coverage(args.detections, present, ground_truth)
    return {
        'images': len(present),
        'partial': len(present) < len(ground_truth),
    }
