"""Crops of a detector's worst mistakes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmfacedet.evaluation.matches import Matches
from mmfacedet.media.images import read_image
from mmfacedet.report.benchmarks import Benchmark
from mmfacedet.report.groups import ATTRIBUTES

SIDE = 168
#: So that one crowd cannot fill a gallery.
PER_IMAGE = 2
#: Misses below this height in pixels have a gallery of their own.
SMALL = 32
# BGR, and told apart by colour-blind readers too.
_FACE, _DETECTION = (255, 200, 60), (0, 140, 255)
# A crop's side over its box's longer one, and its least side in pixels.
_CONTEXT, _MIN_WINDOW = 2.0, 32
_GREY = (40, 40, 40)


class Tile(NamedTuple):
    """A square JPEG crop, what went wrong in it, and its image's name."""

    jpeg: bytes
    cause: str
    details: str
    image: str


def build_galleries(
    benchmark: Benchmark, matches: Matches, threshold: float, size: int
) -> dict[str, list[Tile]]:
    """Show the worst misses and false positives, by the galleries' titles.

    Args:
        matches: Those of one of the benchmark's result sets.
        threshold: Detections below it are neither counted nor drawn.
        size: The most tiles in each gallery.
    """
    detected_mask, false = matches.judge(threshold)
    heights = matches.faces[:, 3] - matches.faces[:, 1]
    # The first group of each attribute is the ordinary one.
    attributes = [benchmark.groupings.get(key) for key in ATTRIBUTES]
    hardships = [(a.labels, a.members) for a in attributes if a]

    def encode_crop(image: int, box: np.ndarray) -> bytes:
        kept = (matches.box_images == image) & (matches.scores >= threshold)
        return _render_crop(
            read_image(benchmark.image_paths[image]),
            box,
            matches.faces[matches.face_images == image],
            matches.boxes[kept],
        )

    def build_miss_tile(face: int) -> Tile:
        image, score = matches.face_images[face], matches.face_scores[face]
        if score == -np.inf:
            cause = 'no box fits'
        elif score < threshold:
            cause = f'scores only {score:.3g}'
        else:
            cause = 'its box went to another face'
        traits = [names[of[face]] for names, of in hardships if of[face] > 0]
        details = ', '.join([f'{heights[face]:.0f} px', *traits])
        jpeg = encode_crop(image, matches.faces[face])
        return Tile(jpeg, cause, details, matches.names[image])

    def false_positive(index: int) -> Tile:
        image, box = matches.box_images[index], matches.boxes[index]
        cause = (
            'face already taken' if matches.on_face[index] else 'fits no face'
        )
        details = (
            f'score {matches.scores[index]:.4g}, {box[3] - box[1]:.0f} px'
        )
        return Tile(
            encode_crop(image, box), cause, details, matches.names[image]
        )

    def select_highest(
        wrong: np.ndarray, weights: np.ndarray, images: np.ndarray
    ) -> Iterator[int]:
        rows = np.flatnonzero(wrong)
        rows = rows[np.argsort(-weights[rows], kind='stable')]
        return islice(
            _filter_displayable(rows, images, benchmark.image_paths), size
        )

    missed, small = matches.counted & ~detected_mask, heights < SMALL
    # Small misses are too many to rank. All result sets draw the same lots.
    lots = np.random.default_rng(0).random(len(heights))
    large = select_highest(missed & ~small, heights, matches.face_images)
    sample = select_highest(missed & small, lots, matches.face_images)
    confident = select_highest(false, matches.scores, matches.box_images)
    return {
        'largest misses': list(map(build_miss_tile, large)),
        f'random misses under {SMALL} px': list(map(build_miss_tile, sample)),
        'most confident false positives': list(map(false_positive, confident)),
    }


def _filter_displayable(
    rows: np.ndarray, images: np.ndarray, image_paths: Mapping[int, Path]
) -> Iterator[int]:
    """Skip rows whose image is missing or has ``PER_IMAGE`` crops."""
    shown: Counter[int] = Counter()
    for row in rows:
        if images[row] in image_paths and shown[images[row]] < PER_IMAGE:
            shown[images[row]] += 1
            yield row


def _render_crop(
    image: np.ndarray, box: np.ndarray, faces: np.ndarray, boxes: np.ndarray
) -> bytes:
    """Cut out the surroundings of ``box``, with faces and detections drawn.

    All boxes are corners in the image's pixels, and may lie outside it.
    """
    limit = 2 * max(image.shape)
    box = box.clip(-limit, limit)
    side = np.abs(box[2:] - box[:2]).max()
    # Room around the box, but little of it outside the image.
    window = max(min(_CONTEXT * side, *image.shape[:2]), 1.1 * side)
    window = max(window, _MIN_WINDOW)
    scale = SIDE / window
    origin = (box[:2] + box[2:] - window) / 2
    # warpAffine does not average, so it must never shrink by much.
    halved = 1
    while scale * halved < 0.7:
        image, halved = cv2.pyrDown(image), 2 * halved
    # OpenCV counts from the first pixel's centre, boxes from its corner.
    shift = (0.5 - origin) * scale - 0.5
    matrix = np.c_[np.eye(2) * scale * halved, shift]
    tile = cv2.warpAffine(image, matrix, (SIDE, SIDE), borderValue=_GREY)
    for rows, colour in ((faces, _FACE), (boxes, _DETECTION)):
        for row in rows:
            points = (row.reshape(2, 2) - origin) * scale
            start, end = points.clip(-9, SIDE + 9).round().astype(int).tolist()
            width = 2 if np.array_equal(row, box) else 1
            cv2.rectangle(tile, start, end, colour, width)
    options = [cv2.IMWRITE_JPEG_QUALITY, 88]
    return cv2.imencode('.jpg', tile, options)[1].tobytes()
