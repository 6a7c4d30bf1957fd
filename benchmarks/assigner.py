"""Time and peak memory of ATWAssigner beside MMYOLO's assigner."""

import argparse
import json
import statistics
from collections.abc import Callable
from functools import partial

import torch
from mmdet.models.task_modules import MlvlPointGenerator
from mmengine.device import get_device
from mmyolo.models.task_modules.assigners.batch_task_aligned_assigner import (
    BatchTaskAlignedAssigner,
)
from torch import Tensor

from benchmarks.measurement import measure_peak_megabytes, measure_seconds
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.models.task_modules.atw_assigner import ATWAssigner

SETTINGS: dict = dict(
    num_classes=1, topk=10, alpha=0.5, beta=6.0, eps=1e-9, use_ciou=True
)
# Images, faces an image, range of their sides in pixels, and whether MMYOLO's
# assigner runs too. It needs about 11 GB for 4 x 700, and ten times that for
# 16 x 2,000.
CASES = {
    'crowd_4x700': (4, 700, (4, 32), True),
    'crowd_16x2000': (16, 2000, (4, 32), False),
    'huge_face_4x1': (4, 1, (600, 640), True),
}


def make_batch(
    images: int,
    faces: int,
    sides: tuple[float, float],
    size: tuple[int, int] = (640, 640),
    strides: tuple[int, ...] = (4, 8, 16, 32),
    seed: int = 0,
) -> tuple[Tensor, ...]:
    """Return an assigner's six arguments, for faces scattered at random.

    The predicted boxes extend 0.5 to 4.5 strides from their points.

    Args:
        images: Batch size.
        faces: Faces an image.
        sides: Range of a face's height in pixels, drawn on a log scale.
        size: Height and width of the input.
        strides: Of the levels.
        seed: Of all random draws.
    """
    rand = partial(torch.rand, generator=torch.Generator().manual_seed(seed))
    height, width = size
    maps = [(height // stride, width // stride) for stride in strides]
    priors = torch.cat(
        MlvlPointGenerator(strides).grid_priors(
            maps, device='cpu', with_stride=True
        )
    )
    margin = (0.5 + 4 * rand(images, len(priors), 4)) * priors[:, 2:3]
    points = priors[:, :2]
    boxes = torch.cat((points - margin[..., :2], points + margin[..., 2:]), 2)
    scores = rand(images, len(priors), 1) ** 4

    heights = sides[0] * (sides[1] / sides[0]) ** rand(images, faces, 1)
    extents = torch.cat(
        (heights * (0.8 + 0.2 * rand(images, faces, 1)), heights), 2
    )
    low = rand(images, faces, 2) * (torch.tensor([width, height]) - extents)
    ground_truth = torch.cat((low, low + extents), 2)
    valid_flags = torch.ones(images, faces, 1)
    return (
        boxes,
        scores,
        priors,
        torch.zeros_like(valid_flags),
        ground_truth,
        valid_flags,
    )


def _measure_call(
    call: Callable[[], object], device: torch.device, seconds: float
) -> dict:
    """The memory pass warms up; then the median of the timed calls."""
    megabytes = measure_peak_megabytes(call, device)
    times: list[float] = []
    while not times or sum(times) < seconds:
        times.append(measure_seconds(call, device))
    return dict(seconds=statistics.median(times), peak_mb=megabytes)


def compare_assigners(
    device: str | torch.device, cases: dict = CASES, seconds: float = 1
) -> dict:
    """Measure each case at 640 x 640 with a stride-4 level.

    Each assigner is called until ``seconds`` have passed, and at least once.

    Returns:
        For each case, ``seconds`` and ``peak_mb`` of ``atw`` (the defaults),
        ``plain`` (filter and fallback off) and, where it fits, ``stock``, with
        ``speedup`` = upstream's seconds / atw's.
    """
    device = torch.device(device)
    results = {}
    for name, (images, faces, sides, with_upstream) in cases.items():
        batch = [part.to(device) for part in make_batch(images, faces, sides)]
        assigners: dict[str, torch.nn.Module] = dict(
            atw=ATWAssigner(**SETTINGS),
            plain=ATWAssigner(**SETTINGS, percentile=None, rescue=False),
        )
        if with_upstream:
            assigners['stock'] = BatchTaskAlignedAssigner(**SETTINGS)
        row: dict = {
            key: _measure_call(partial(assigner, *batch), device, seconds)
            for key, assigner in assigners.items()
        }
        if with_upstream:
            row['speedup'] = row['stock']['seconds'] / row['atw']['seconds']
        results[name] = row
    return results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    results = compare_assigners(get_device())
    return CommandResult(results, json.dumps(results, indent=2))
