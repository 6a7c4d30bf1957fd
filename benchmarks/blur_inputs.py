"""Writes the photos and clips of the ``blur`` benchmark."""

import argparse
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.panning import Photo, iterate_photos, write_clip, write_pans
from benchmarks.photo_sets import read_widerface_records
from benchmarks.redaction_score import GroundTruth, raise_black_level
from mmfacedet.media.images import read_image
from mmfacedet.media.video.reader import Video

_PORTRAIT_PIXELS = 12_000_000
# Before enlarging, in pixels.
_MIN_PORTRAIT_FACE = 200
# An enlarged photo lacks a sensor's noise. In grey levels.
_NOISE_DEVIATION = 3
_NO_FACES = np.empty((0, 4))


def write_inputs(
    args: argparse.Namespace, root: Path
) -> Iterator[tuple[str, GroundTruth]]:
    """Yield each requested set's name and files, in a directory of its own."""
    part = 'held_out' if args.held_out else 'val'
    records = read_widerface_records(args.data_root, part)
    portraits = [
        record
        for record in records
        if len(record.boxes) == 1
        and not record.ignored[0]
        and np.ptp(record.boxes[0, 1::2]) >= _MIN_PORTRAIT_FACE
    ]
    photo_sets: dict[str, Iterable[Photo]] = {
        'photos': islice(iterate_photos(records), args.photos),
        'portraits': map(
            _enlarge_portrait,
            islice(iterate_photos(portraits), args.portraits),
        ),
        'empty photos': (
            (read_image(path), _NO_FACES) for path in args.empty_photos
        ),
    }
    for name in *photo_sets, 'pans', 'empty videos':
        (root / name).mkdir()
    for name, photos in photo_sets.items():
        if ground_truth := _write_photos(root / name, photos):
            yield name, ground_truth
    if args.clips and args.frames:
        yield (
            'pans',
            write_pans(root / 'pans', records, args.clips, args.frames),
        )
    if args.empty_videos and args.frames:
        yield (
            'empty videos',
            _write_excerpts(
                root / 'empty videos', args.empty_videos, args.frames
            ),
        )


def _enlarge_portrait(photo: Photo) -> Photo:
    image, boxes = photo
    scale = math.sqrt(_PORTRAIT_PIXELS / math.prod(image.shape[:2]))
    image = cv2.resize(image, None, None, scale, scale, cv2.INTER_CUBIC)
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((*image.shape[:2], 1), np.float32)
    noisy = (image + noise * _NOISE_DEVIATION).clip(0, 255)
    return noisy.astype(np.uint8), boxes * scale


def _write_photos(directory: Path, photos: Iterable[Photo]) -> GroundTruth:
    ground_truth = {}
    for index, (image, boxes) in enumerate(photos):
        # Lossless, and quick to encode.
        path = directory / f'{index}.bmp'
        cv2.imwrite(str(path), raise_black_level(image))
        ground_truth[path] = [boxes]
    return ground_truth


def _write_excerpts(
    directory: Path, sources: list[Path], max_frames: int
) -> GroundTruth:
    ground_truth = {}
    for index, source in enumerate(sources):
        path = directory / f'{index}.mp4'
        with Video(source) as video:
            images = (
                raise_black_level(frame.to_bgr())
                for frame in islice(video, max_frames)
            )
            write_clip(path, images, video.rate)
        ground_truth[path] = [_NO_FACES] * video.decoded_count
    return ground_truth
