"""Rank models by AP on held-out photos, without looking at val."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from benchmarks.photo_sets import (
    add_labels_argument,
    read_held_out_labels,
    read_widerface_records,
    select_evenly,
)
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.formats.widerface_truth import ImageGroundTruth
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.faces import Faces
from mmfacedet.media.images import read_image
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord

_THRESHOLD = 0.02
# WIDER FACE's image width, in pixels. Wider photos are reduced to it.
_MAX_WIDTH = 1024
# The least face height, in pixels, that easy, medium and hard count. The
# official subsets exist for val only.
_MIN_HEIGHTS = 45, 24, 10


def compute_aps(
    detector: Callable[[np.ndarray], Faces], records: Sequence[ImageRecord]
) -> dict[str, float]:
    """Return the three APs by WIDER FACE's protocol, as fractions.

    Args:
        records: Named by their images' paths.
    """
    detections, ground_truth = {}, {}
    for record in tqdm(records, unit='image', leave=False, disable=None):
        image = read_image(Path(record.name))
        scale = min(_MAX_WIDTH / image.shape[1], 1)
        faces = detector(
            cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA)
        )
        boxes = record.boxes.astype(float) * scale
        heights = boxes[:, 3:] - boxes[:, 1:2]
        detections[record.name] = Detections(faces.boxes, faces.scores)
        ground_truth[record.name] = ImageGroundTruth(
            boxes, (heights >= _MIN_HEIGHTS) & ~record.ignored[:, None]
        )
    return evaluate_widerface(detections, ground_truth).aps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_labels_argument(parser)
    parser.add_argument(
        '--data-root', type=Path, required=True, help="WIDER FACE's directory"
    )
    parser.add_argument(
        '--model', nargs='+', required=True, help='as for `detect`'
    )
    parser.add_argument(
        '--images',
        type=int,
        default=100,
        help='the most from each of labels (default: %(default)s)',
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    if args.images < 1:
        raise InputError(f'--images starts at 1, not {args.images}')
    model_labelled: list[ImageRecord] = []
    for path in args.labels:
        records = [r for r in read_held_out_labels(path) if len(r.boxes)]
        model_labelled += select_evenly(records, args.images)
    if not model_labelled:
        raise InputError('No held_out row of labels has a face')
    image_sets = {
        'WIDER FACE': read_widerface_records(args.data_root, 'held_out'),
        'model-labelled': model_labelled,
    }
    results, lines = {}, []
    for model in args.model:
        detector = FaceDetector(model, score_threshold=_THRESHOLD)
        aps = {
            name: compute_aps(detector, records)
            for name, records in image_sets.items()
        }
        mean = float(np.mean([list(row.values()) for row in aps.values()]))
        results[model] = dict(aps, mean=mean)
        lines.append(f'{model}: mean AP {100 * mean:.2f}')
        lines += [
            f'  {name}, {len(image_sets[name]):,} images: '
            + ' / '.join(f'{100 * ap:.1f}' for ap in row.values())
            for name, row in aps.items()
        ]
    return CommandResult(results, '\n'.join(lines))
