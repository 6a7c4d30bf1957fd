"""Time from file to boxes beside mmdet's; start-up and memory of detect."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from mmcv.transforms import Compose
from mmdet.apis import inference_detector
from mmengine.hub import get_config
from mmyolo.registry import MODELS

from benchmarks.measurement import measure_seconds
from mmfacedet.checkpoint.loading import load_detector
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.engine import load_config
from mmfacedet.errors import InputError
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.sources import find_photos

SIDE = 640
CPU = torch.device('cpu')
_UPSTREAM_CONFIG = 'mmyolo::yolov5/yolov5_s-v61_syncbn_fast_8xb16-300e_coco.py'
_DETECT = [sys.executable, '-m', 'mmfacedet', 'detect']
# A child starts with its parent's peak, so a small process stands between.
_PEAK_MEMORY_SCRIPT = (
    'import resource, subprocess, sys;'
    'subprocess.run(sys.argv[1:], check=True, capture_output=True);'
    'print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)'
)


def build_upstream_pipeline() -> Compose:
    """Build MMYOLO's own test pipeline, which pads to 640 x 640."""
    return Compose(get_config(_UPSTREAM_CONFIG).test_pipeline)


def time_file_to_boxes(
    config: str,
    checkpoint: str | None,
    photos: Sequence[Path],
    directory: Path,
) -> dict:
    """Time each variant on the CPU, with the same weights and threshold."""
    cfg = load_config(config)
    if checkpoint is None:
        untrained = MODELS.build(cfg.model)
        untrained.init_weights()
        weights = directory / 'untrained.pth'
        torch.save(untrained.state_dict(), weights)
    model = load_detector(cfg, checkpoint or weights)
    model.cfg = cfg
    build_detector = partial(
        FaceDetector,
        config,
        checkpoint or weights,
        score_threshold=model.test_cfg.score_thr,
        size=SIDE,
    )
    mmdet = partial(inference_detector, model)
    own_pipeline = Compose(cfg.test_dataloader.dataset.pipeline)
    variants: dict[str, Callable] = {
        'mmdet_stock_pipeline': partial(
            mmdet, test_pipeline=build_upstream_pipeline()
        ),
        'mmdet_our_pipeline': partial(mmdet, test_pipeline=own_pipeline),
        'torch': build_detector(use_torch=True),
        'onnx': build_detector(),
    }
    seconds: dict[str, list[float]] = {name: [] for name in variants}
    for photo in [photos[0], *photos]:
        for name, detect in variants.items():
            seconds[name].append(
                measure_seconds(partial(detect, str(photo)), CPU)
            )
    ms = {name: 1e3 * statistics.mean(s[1:]) for name, s in seconds.items()}
    return dict(
        config=config,
        trained=checkpoint is not None,
        images=len(photos),
        ms=ms,
        ratio=ms['mmdet_stock_pipeline'] / ms['onnx'],
        torch_ratio=ms['mmdet_stock_pipeline'] / ms['torch'],
    )


def time_whole_process(photo: Path, runs: int = 5) -> dict:
    """Time ``mmfacedet detect`` on one photo, and check for torch."""
    run = partial(subprocess.run, check=True, capture_output=True, text=True)
    command = [*_DETECT, str(photo)]
    imports = run([command[0], '-X', 'importtime', *command[1:]]).stderr
    modules = {line.rpartition('|')[2].strip() for line in imports.split('\n')}
    seconds = [
        measure_seconds(partial(run, command), CPU) for _ in range(runs)
    ]
    return dict(
        seconds=statistics.median(seconds), imports_torch='torch' in modules
    )


def measure_directory_memory(
    photos: Sequence[Path], count: int, directory: Path
) -> dict:
    """Return detect's peak megabytes for ``count`` images and a tenth."""
    peaks = {}
    unit = 1e6 if sys.platform == 'darwin' else 1e3
    for size in (max(count // 10, 1), count):
        images = directory / f'{size}'
        images.mkdir(exist_ok=True)
        for index in range(size):
            photo = photos[index % len(photos)].resolve()
            (images / f'{index}{photo.suffix}').symlink_to(photo)
        output_flags = ['-o', str(directory / 'out'), '--save', 'json', 'csv']
        peak = subprocess.check_output(
            [
                sys.executable,
                '-c',
                _PEAK_MEMORY_SCRIPT,
                *_DETECT,
                str(images),
                *output_flags,
            ]
        )
        peaks[str(size)] = int(peak) / unit
    return peaks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('photos', help='a directory of photos')
    parser.add_argument('--config', default='adyolov5_face')
    parser.add_argument('--checkpoint', help='default: untrained weights')
    parser.add_argument(
        '--images', type=int, default=50, help='photos to time (default: 50)'
    )
    parser.add_argument(
        '--folder-images',
        type=int,
        default=10_000,
        help='the size of the directory for memory (default: 10000)',
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    if args.images < 1 or args.folder_images < 2:
        raise InputError('--images starts at 1, and --folder-images at 2')
    photos = find_photos(args.photos)
    photos = photos[:: max(len(photos) // args.images, 1)][: args.images]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        results = dict(
            file_to_boxes=time_file_to_boxes(
                args.config, args.checkpoint, photos, directory
            ),
            whole_process=time_whole_process(photos[0]),
            peak_megabytes=measure_directory_memory(
                photos, args.folder_images, directory
            ),
        )
    return CommandResult(results, json.dumps(results, indent=2))
