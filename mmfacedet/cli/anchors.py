"""Fit k-means anchors to a config's training set."""

import argparse
from typing import TYPE_CHECKING

from mmfacedet.cli import options
from mmfacedet.cli.result import CommandResult
from mmfacedet.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from mmengine.config import ConfigDict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument(
        '--per-level',
        type=int,
        default=3,
        metavar='N',
        help='anchors on each detection level (default: 3)',
    )
    parser.add_argument(
        '--long-side',
        type=int,
        metavar='PIXELS',
        help="an image's longer side in training (default: the pipeline's)",
    )
    parser.add_argument(
        '--seed', type=int, default=0, help='of k-means (default: 0)'
    )


def run(args: argparse.Namespace) -> CommandResult:
    for name, minimum in ('per_level', 1), ('long_side', 1), ('seed', 0):
        value = getattr(args, name)
        if value is not None and value < minimum:
            flag = name.replace('_', '-')
            raise InputError(
                f'--{flag} must be {minimum} or more, not {value}'
            )
    cfg = options.build_config(args)

    import numpy as np

    from mmfacedet.datasets.anchors import evaluate_anchors, fit_anchors

    dataset, head = cfg.train_dataloader.dataset, cfg.model.bbox_head
    long_side = args.long_side or _get_training_long_side(dataset)
    sizes = _load_face_sizes(dataset, long_side)
    levels = len(head.head_module.featmap_strides)
    fitted = fit_anchors(sizes, levels * args.per_level, args.seed)
    candidates = {'fitted': fitted.reshape(levels, -1, 2).tolist()}
    if current := head.get('prior_generator', {}).get('base_sizes'):
        candidates['current'] = current

    max_ratio = head.get('prior_match_thr', 4.0)
    data = {'faces': len(sizes), 'long_side': long_side, 'current': None}
    lines = [f'# {len(sizes):,} faces at long side {long_side:g}']
    for name, anchors in candidates.items():
        quality = evaluate_anchors(sizes, np.concatenate(anchors), max_ratio)
        data[name] = {'anchors': anchors, **quality._asdict()}
        lines.append(
            f'# {name + ":":8} mean best IoU {quality.mean_iou:.3f}, '
            f'{quality.matched:.2%} within {max_ratio:g}x of an anchor'
        )
    if not current:
        lines.append("# This config's head takes no anchors; YOLOv5's does.")
    lines.append(_format_config(candidates['fitted']))
    return CommandResult(data, '\n'.join(lines))


def _get_training_long_side(dataset: 'ConfigDict') -> float:
    """Return the longer side of an image in training, at the middle zoom."""
    from mmyolo.registry import TRANSFORMS

    from mmfacedet.config.loading import iterate_dicts

    for step in iterate_dicts(dataset):
        if step.get('type', '').endswith('FaceMosaic'):
            mosaic = TRANSFORMS.build(step)
            return mosaic.long_side * sum(mosaic.zoom) / 2
        # What MMYOLO's mosaics and resizes call it.
        if size := step.get('img_scale') or step.get('scale'):
            return size if isinstance(size, int) else max(size)
    raise InputError(
        'The training pipeline states no image size. Give --long-side.'
    )


def _load_face_sizes(dataset: 'ConfigDict', long_side: float) -> 'np.ndarray':
    """Build a data set without its pipelines, and measure its faces."""
    from mmyolo.registry import DATASETS

    from mmfacedet.config.loading import iterate_dicts
    from mmfacedet.datasets.anchors import compute_face_sizes

    for node in iterate_dicts(dataset):
        if 'pipeline' in node:
            node.pipeline = []
    built = DATASETS.build(dataset)
    return compute_face_sizes(
        map(built.get_data_info, range(len(built))), long_side
    )


def _format_config(anchors: list[list[list[float]]]) -> str:
    rows = '\n'.join(
        f'{" " * 16}{[tuple(anchor) for anchor in level]},'
        for level in anchors
    )
    return f"""\
model = dict(
    bbox_head=dict(
        head_module=dict(num_base_priors={len(anchors[0])}),
        prior_generator=dict(
            base_sizes=[
{rows}
            ]
        ),
    )
)"""
