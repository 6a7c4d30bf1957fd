"""Makes videos with known faces from photos."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.redaction_score import GroundTruth, raise_black_level
from mmfacedet.media.images import read_image
from mmfacedet.structures.records import ImageRecord

SIZE = 1920, 1080
RATE = 30
# Pixels a frame. The fractions make each frame a new sampling of the photo.
_VELOCITY = np.array([4.3, 1.4])

Photo = tuple[np.ndarray, np.ndarray]


def write_pans(
    directory: Path,
    records: Sequence[ImageRecord],
    clips: int,
    frames: int,
    size: tuple[int, int] = SIZE,
) -> GroundTruth:
    """Pan over one enlarged photo and over a mosaic of photos, in turn.

    Each pan is a file, since boxes that outlast a scene change would
    redact faces by chance.
    """
    photos = iterate_photos(records)
    extent = np.ceil(size + _VELOCITY * frames).astype(int)
    ground_truth = {}
    for clip in range(clips):
        canvas, boxes = (_tile_photos if clip % 2 else _enlarge_photo)(
            photos, extent
        )
        canvas = raise_black_level(canvas)
        path = directory / f'{clip}.mp4'
        shifts = _VELOCITY * np.arange(frames)[:, None]
        matrices = [np.column_stack((np.eye(2), -shift)) for shift in shifts]
        write_clip(path, (cv2.warpAffine(canvas, m, size) for m in matrices))
        ground_truth[path] = [boxes - np.tile(shift, 2) for shift in shifts]
    return ground_truth


def write_clip(
    path: Path, images: Iterable[np.ndarray], rate: Fraction | int = RATE
) -> None:
    """Encode (h, w, 3) uint8 BGR images with even sides."""
    with av.open(f'file:{path}', 'w') as output:
        stream = output.add_stream(
            'libx264', rate, {'crf': '18', 'preset': 'veryfast'}
        )
        context = stream.codec_context
        for image in images:
            if not context.is_open:
                context.height, context.width = image.shape[:2]
            frame = av.VideoFrame.from_numpy_buffer(image, 'bgr24')
            output.mux(stream.encode(frame))
        output.mux(stream.encode())


def iterate_photos(
    records: Sequence[ImageRecord], seed: int = 0
) -> Iterator[Photo]:
    """Cycle in a seeded order through records that are named by path."""
    order = np.random.default_rng(seed).permutation(len(records))
    for index in itertools.cycle(order):
        name, boxes, ignored, _ = records[index]
        yield read_image(Path(name)), boxes[~ignored]


def _enlarge_photo(photos: Iterator[Photo], extent: np.ndarray) -> Photo:
    image, boxes = next(photos)
    scale = max(extent / image.shape[1::-1])
    large = cv2.resize(image, None, None, scale, scale, cv2.INTER_CUBIC)
    return large, boxes * scale


def _tile_photos(photos: Iterator[Photo], extent: np.ndarray) -> Photo:
    """Stack photos at their own size in columns."""
    width, height = extent
    columns, faces, x = [], [], 0
    while x < width:
        column: list[np.ndarray] = []
        y = 0
        while y < height:
            image, boxes = next(photos)
            scale = (column or [image])[0].shape[1] / image.shape[1]
            column.append(cv2.resize(image, None, None, scale, scale))
            faces.append(boxes * scale + (x, y, x, y))
            y += len(column[-1])
        columns.append(np.vstack(column)[:height])
        x += column[0].shape[1]
    return np.hstack(columns), np.vstack(faces)
