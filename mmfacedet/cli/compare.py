"""Draw several models' detections side by side on the same photos."""

import argparse
from pathlib import Path
from typing import Any

from mmfacedet.cli.detect import parse_size
from mmfacedet.cli.figure_options import add_output_argument, find_photo_paths
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'photos', nargs='+', metavar='PHOTO', help='an image or a directory'
    )
    parser.add_argument(
        '--models',
        nargs='+',
        action='extend',
        required=True,
        metavar='MODEL',
        help="each a bundled model's name, an .onnx file (exported, YuNet or "
        'SCRFD), a checkpoint, or CONFIG.py followed by its checkpoint',
    )
    add_output_argument(parser, required=True)
    parser.add_argument(
        '--names',
        nargs='+',
        metavar='NAME',
        help='a title for each model (default: from the paths)',
    )
    parser.add_argument(
        '--size',
        nargs='+',
        type=parse_size,
        default=['zoom'],
        metavar='zoom|original|N',
        help='as for `detect`: one for all models, or one for each (default: '
        'zoom)',
    )
    parser.add_argument(
        '--score-threshold',
        nargs='+',
        type=float,
        default=[None],
        metavar='S',
        help="one for all models, or one for each (default: each model's own)",
    )
    parser.add_argument(
        '--region',
        nargs=4,
        type=int,
        metavar=('X1', 'Y1', 'X2', 'Y2'),
        help='show only these pixels; detection still runs on the whole photo',
    )
    parser.add_argument(
        '--device', default='cpu', help='cpu (default), cuda or cuda:N'
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    from mmfacedet.inference.detector import FaceDetector
    from mmfacedet.inference.sources import escape_path
    from mmfacedet.media.images import read_image
    from mmfacedet.report import photo_grid
    from mmfacedet.report.figure_files import save_figure, validate_figure_path
    from mmfacedet.report.sources import get_unique_suffixes
    from mmfacedet.structures.detections import Detections

    models = _pair_checkpoints(args.models)
    if args.names and len(args.names) != len(models):
        raise InputError(
            f'--names has {len(args.names)} names for {len(models)} models.'
        )
    sizes = _broadcast_values('--size', args.size, len(models))
    thresholds = _broadcast_values(
        '--score-threshold', args.score_threshold, len(models)
    )
    paths = find_photo_paths(args.photos)
    photo_grid.validate_grid_size(len(paths), len(models), 'models')
    output_path = validate_figure_path(args.output, [*paths, *args.models])
    detectors = [
        FaceDetector(
            *model, score_threshold=threshold, device=args.device, size=size
        )
        for model, threshold, size in zip(
            models, thresholds, sizes, strict=True
        )
    ]
    names = args.names or get_unique_suffixes(
        [Path(checkpoint or model) for model, checkpoint in models]
    )
    names = list(map(escape_path, names))

    thumbnails, detections = [], []
    for image in map(read_image, paths):
        thumbnails.append(photo_grid.create_thumbnail(image, args.region))
        # Without Faces.image, so that only one photo is in memory.
        results = (detector(image) for detector in detectors)
        detections.append([Detections(x.boxes, x.scores) for x in results])
    figure = photo_grid.plot_detections(thumbnails, names, detections)
    save_figure(figure, output_path)

    entries: list[dict[str, Any]] = [
        {
            'name': names[index],
            'size': detector.size,
            'score_threshold': detector.score_threshold,
            'counts': [len(row[index]) for row in detections],
        }
        for index, detector in enumerate(detectors)
    ]
    lines = [
        '{name} (size {size}, score >= {score_threshold:g}): {0}'.format(
            ', '.join(map(str, entry['counts'])),
            **entry,
        )
        for entry in entries
    ]
    data = {
        'figure': escape_path(output_path),
        'photos': list(map(escape_path, paths)),
        'models': entries,
    }
    return CommandResult(data, '\n'.join([*lines, f'Wrote {output_path}']))


def _pair_checkpoints(values: list[str]) -> list[tuple[str, str | None]]:
    """Return each model, with the next value if the model is a config file."""
    iterator = iter(values)
    return [
        (value, next(iterator, None) if value.endswith('.py') else None)
        for value in iterator
    ]


def _broadcast_values(flag: str, values: list, model_count: int) -> list:
    if len(values) not in (1, model_count):
        raise InputError(
            f'{flag} has {len(values)} values for {model_count} models. Give '
            'one for all, or one for each.'
        )
    return values * (model_count // len(values))
