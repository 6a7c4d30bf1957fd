"""Hard AP against latency on WIDER FACE's val, beside YuNet and SCRFD."""

import argparse
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.formats.widerface_truth import read_ground_truth
from mmfacedet.inference.backends.base import Backend, OnnxBackend
from mmfacedet.inference.backends.third_party import SCRFD, Peer, YuNet
from mmfacedet.inference.single_scale import detect_single_scale
from mmfacedet.inference.zoom import detect_faces
from mmfacedet.media.images import read_image
from mmfacedet.shipped import BUNDLED_MODELS, WEIGHTS_DIR
from mmfacedet.structures.detections import Detections

THRESHOLD = 0.02
# Each peer's runner, the pattern of its file's name, and its test sizes.
_PADDED_SCRFD = partial(SCRFD, padded_size=(640, 640))
PEERS: dict[str, tuple[Callable[..., Peer], str, tuple[int | None, ...]]] = {
    'YuNet-n': (YuNet, '*yunet*', (640, None)),
    'SCRFD-500M': (_PADDED_SCRFD, '*scrfd*500m*', (640,)),
    'SCRFD-2.5G': (_PADDED_SCRFD, '*scrfd*2.5g*', (640,)),
}


class Entry:
    """One detector at one size, with its times and detections so far."""

    def __init__(
        self, name: str, backend: Backend, size: int | str | None
    ) -> None:
        self.name, self.size, self.backend = name, size or 'original', backend
        self.detect: Callable[..., Detections] = (
            detect_faces
            if isinstance(size, str)
            else partial(detect_single_scale, long_side=size)
        )
        self.seconds: list[float] = []
        self.detections: dict[str, Detections] = {}

    def measure_image(self, key: str, image: np.ndarray) -> None:
        """Time our whole path, but only the network of a peer."""
        start = time.perf_counter()
        detections = self.detect(self.backend, image, THRESHOLD)
        seconds = time.perf_counter() - start
        if isinstance(self.backend, Peer):
            seconds = self.backend.network_seconds
        self.seconds.append(seconds)
        self.detections[key] = detections


def build_entries(
    models: list[Path], directory: Path, threads: int | None
) -> list[Entry]:
    entries = []
    for model in models:
        backend = OnnxBackend(model, threads=threads)
        entries += [
            Entry(model.stem, backend, size) for size in (640, 'zoom', None)
        ]
    files = sorted(directory.glob('*.onnx'))
    for name, (peer_class, pattern, sizes) in PEERS.items():
        matches = [
            file for file in files if Path(file.name.lower()).match(pattern)
        ]
        if matches:
            peer = peer_class(matches[0], threads)
            entries += [Entry(name, peer, size) for size in sizes]
    if entries[-1].name not in PEERS:
        patterns = ', '.join(f'{peer[1]}.onnx' for peer in PEERS.values())
        raise InputError(f'{directory}: holds none of {patterns}')
    return entries


def compare_entries(
    entries: list[Entry], root: Path, limit: int | None
) -> dict:
    """Let the entries take turns on each image, so that noise hits all."""
    ground_truth = read_ground_truth(root)
    directory = root / 'WIDER_val/images'
    keys = [
        key for key in ground_truth if (directory / f'{key}.jpg').is_file()
    ]
    if not keys:
        raise InputError(f"{directory}: holds none of val's images")
    if limit and limit < len(keys):
        keys = [keys[step * len(keys) // limit] for step in range(limit)]
    # The first round warms up. A fixed order would always leave the same entry
    # the coldest caches.
    order = random.Random(0)
    for key in tqdm([keys[0], *keys], unit='image', disable=None):
        image = read_image(directory / f'{key}.jpg')
        for entry in order.sample(entries, len(entries)):
            entry.measure_image(key, image)
    rows = [
        dict(
            model=entry.name,
            size=entry.size,
            **evaluate_widerface(entry.detections, ground_truth).aps,
            ms=1e3 * float(np.mean(entry.seconds[1:])),
        )
        for entry in entries
    ]
    ms: dict = {(row['model'], row['size']): row['ms'] for row in rows}
    yunet = ms.get(('YuNet-n', 'original'))
    return dict(
        images=len(keys),
        rows=rows,
        time_against_yunet={
            model: ms[model, size] / yunet
            for model, size in ms
            if yunet and size == 'zoom'
        },
    )


def plot_results(results: dict, path: Path) -> None:
    figure = Figure(figsize=(7, 4.5), layout='constrained')
    axes = figure.subplots()
    for model in dict.fromkeys(row['model'] for row in results['rows']):
        rows = [row for row in results['rows'] if row['model'] == model]
        rows.sort(key=lambda row: row['ms'])
        points = [(row['ms'], 100 * row['hard']) for row in rows]
        timed = 'network alone' if model in PEERS else 'image to boxes'
        axes.plot(*zip(*points, strict=True), 'o-', label=f'{model}, {timed}')
        for row, point in zip(rows, points, strict=True):
            axes.annotate(
                str(row['size']), point, (6, -11), textcoords='offset points'
            )
    axes.margins(0.12)
    axes.set_xlim(left=0)
    axes.set_xlabel('Milliseconds an image')
    axes.set_ylabel('Hard AP (%)')
    axes.set_title(f'WIDER FACE val, {results["images"]:,} images')
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=150)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'peers', type=Path, help="the directory of the peers' ONNX files"
    )
    parser.add_argument(
        '--data-root', type=Path, required=True, help="WIDER FACE's directory"
    )
    parser.add_argument(
        '--model',
        type=Path,
        nargs='+',
        default=[WEIGHTS_DIR / f'{name}.onnx' for name in BUNDLED_MODELS],
        help='our exported models (default: the bundled ones)',
    )
    parser.add_argument(
        '--images', type=int, help='so many, evenly spread (default: all)'
    )
    parser.add_argument('--threads', type=int, help='default: all cores')
    parser.add_argument(
        '--plot',
        type=Path,
        default=Path('work_dirs/peers.png'),
        help='the image to write (default: work_dirs/peers.png)',
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    if args.images is not None and args.images < 1:
        raise InputError(f'--images starts at 1, not {args.images}')
    entries = build_entries(args.model, args.peers, args.threads)
    args.plot.parent.mkdir(parents=True, exist_ok=True)
    results = compare_entries(entries, args.data_root, args.images)
    plot_results(results, args.plot)
    lines = [f'{"":24}  easy  medium  hard      ms']
    lines += [
        f'{row["model"]:15}{row["size"]!s:9}{100 * row["easy"]:6.1f}'
        f'{100 * row["medium"]:8.1f}{100 * row["hard"]:6.1f}{row["ms"]:8.1f}'
        for row in results['rows']
    ]
    lines += [
        f"{model}'s zoom takes {ratio:.2f} of YuNet's time at original size."
        for model, ratio in results['time_against_yunet'].items()
    ]
    lines.append(f'{results["images"]:,} images; drawn in {args.plot}')
    return CommandResult(results, '\n'.join(lines))
