"""Count error on the crowds of WIDER FACE's val, for each model."""

import argparse
import itertools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.photo_sets import read_widerface_records
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.single_scale import detect_single_scale
from mmfacedet.media.images import read_image

THRESHOLDS = np.arange(2, 16) / 20
PROTOCOLS = 'zoom', 'single_pass'


def measure_count_error(
    scores: Sequence[np.ndarray], expected: Sequence[int], threshold: float
) -> dict[str, float]:
    """Compare each image's number of scores from ``threshold`` on.

    Returns:
        The mean absolute error in faces, and the mean absolute and mean
        signed errors as fractions of the expected count.
    """
    actual = [(image_scores >= threshold).sum() for image_scores in scores]
    errors = np.subtract(actual, expected)
    return dict(
        threshold=float(threshold),
        absolute_error=float(abs(errors).mean()),
        relative_error=float((abs(errors) / expected).mean()),
        relative_bias=float((errors / expected).mean()),
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--data-root', type=Path, required=True, help="WIDER FACE's directory"
    )
    parser.add_argument(
        '--model', nargs='+', required=True, help='as for `detect`'
    )
    parser.add_argument(
        '--min-faces',
        type=int,
        default=10,
        help='the fewest labelled faces in a crowd (default: %(default)s)',
    )
    parser.add_argument(
        '--images', type=int, help='so many, evenly spread (default: all)'
    )
    add_json_flag(parser)


def _read_crowds(args: argparse.Namespace, part: str) -> dict[Path, int]:
    """Return each crowd's labelled count, by its image's path."""
    crowds = [
        (Path(record.name), count)
        for record in read_widerface_records(args.data_root, part)
        if (count := int((~record.ignored).sum())) >= max(args.min_faces, 1)
    ]
    if not crowds:
        raise InputError(f'No image of {part} has {args.min_faces} faces')
    step = max(len(crowds) // args.images, 1) if args.images else 1
    return dict(crowds[::step][: args.images])


def _collect_scores(
    detector: FaceDetector, paths: Iterable[Path], protocol: str
) -> list[np.ndarray]:
    threshold = min(THRESHOLDS[0], detector.score_threshold)
    return [
        detector(image, score_threshold=threshold).scores
        if protocol == 'zoom'
        # At full resolution, as the peers' own programs run.
        else detect_single_scale(
            detector.backend, image, threshold, None
        ).scores
        for image in map(read_image, paths)
    ]


def _tune_threshold(
    scores: Sequence[np.ndarray], expected: Sequence[int]
) -> float:
    sweep = (measure_count_error(scores, expected, t) for t in THRESHOLDS)
    return min(sweep, key=lambda errors: errors['relative_error'])['threshold']


def run(args: argparse.Namespace) -> CommandResult:
    """Score the default threshold, and one tuned on held-out train crowds."""
    tuning, crowds = _read_crowds(args, 'held_out'), _read_crowds(args, 'val')
    expected = list(crowds.values())
    results: dict = dict(
        image_count=len(crowds),
        face_count=sum(expected),
        tuning_image_count=len(tuning),
    )
    for model, protocol in itertools.product(args.model, PROTOCOLS):
        detector = FaceDetector(model)
        threshold = _tune_threshold(
            _collect_scores(detector, tuning, protocol), list(tuning.values())
        )
        scores = _collect_scores(detector, crowds, protocol)
        results[f'{Path(model).name}, {protocol}'] = dict(
            default=measure_count_error(
                scores, expected, detector.score_threshold
            ),
            tuned=measure_count_error(scores, expected, threshold),
        )
    return CommandResult(results, json.dumps(results, indent=2))
