"""Makes sequences with known tracks from annotated photos."""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.panning import RATE, Photo
from benchmarks.redaction_score import get_scored_mask
from mmfacedet.structures.detections import Detections

SIZE = 768, 432
_HEAD_COUNT = 8
_MIN_HEAD_SOURCE = 48  # pixels
# Of the camera's position in each frame, in pixels.
_SHAKE_DEVIATION = 1.0

# An (h, w, 3) BGR frame, and its faces with their true ids.
TrueFrame = tuple[np.ndarray, Detections]


def generate_pan(
    photos: Iterator[Photo], frame_count: int, rng: np.random.Generator
) -> Iterator[TrueFrame]:
    """Swing over a photo of at least 5 faces, at up to 20 pixels a frame."""
    image, boxes = next(photo for photo in photos if len(photo[1]) >= 5)
    scale = max(np.multiply(SIZE, 1.3) / image.shape[1::-1])
    image = cv2.resize(image, None, None, scale, scale)
    boxes = boxes * scale
    limits = np.subtract(image.shape[1::-1], SIZE)
    radii = np.multiply(SIZE, 0.15)
    centre = np.median(boxes[:, :2], 0) - np.divide(SIZE, 2)
    centre = centre.clip(radii, limits - radii)
    frequency, phases = rng.uniform(2, 20) / radii[0], rng.uniform(0, 7, 2)
    for index in range(frame_count):
        shift = centre + radii * np.sin(frequency * index + phases)
        shift += rng.normal(0, _SHAKE_DEVIATION, 2)
        matrix = np.column_stack((np.eye(2), -shift))
        frame = cv2.warpAffine(image, matrix, SIZE)
        yield frame, _select_visible(boxes - np.tile(shift, 2))


def generate_crossing(
    photos: Iterator[Photo], frame_count: int, rng: np.random.Generator
) -> Iterator[TrueFrame]:
    """Move heads left and right past each other, before a fixed camera."""
    # No face remains in a photo that is reduced this far.
    background = cv2.resize(
        next(photos)[0], (12, 8), None, 0, 0, cv2.INTER_AREA
    )
    background = cv2.resize(background, SIZE, None, 0, 0, cv2.INTER_CUBIC)
    heights = np.sort(rng.uniform(24, 64, _HEAD_COUNT))
    heads = [_crop_head(photos, height) for height in heights]
    # Each head passes its anchor halfway, at 2 to 6 face heights a second.
    anchors = rng.uniform((0.3, 0.4), (0.7, 0.55), (_HEAD_COUNT, 2)) * SIZE
    speeds = heights * rng.uniform(2, 6, _HEAD_COUNT) / RATE
    speeds[::2] *= -1
    phases = rng.uniform(0, 7, _HEAD_COUNT)
    for index in range(frame_count):
        # A walker's head rises and falls twice a second.
        rises = 0.06 * heights * np.sin(4 * np.pi * index / RATE + phases)
        travels = speeds * (index - frame_count / 2)
        frame, boxes = background.copy(), []
        for (pixels, box), position in zip(
            heads, anchors + np.column_stack((travels, rises)), strict=True
        ):
            shift = position - (box[:2] + box[2:]) / 2
            matrix = np.column_stack((np.eye(2), shift))
            cv2.warpAffine(
                pixels, matrix, SIZE, frame, borderMode=cv2.BORDER_TRANSPARENT
            )
            boxes.append(box + np.tile(shift, 2))
        yield frame, _select_visible(np.array(boxes))


def _crop_head(photos: Iterator[Photo], height: float) -> Photo:
    """Return a photo's first face with a border, and its (4,) corners."""
    image, boxes = next(
        (image, boxes)
        for image, boxes in photos
        if len(boxes) and boxes[0, 3] - boxes[0, 1] >= _MIN_HEAD_SOURCE
    )
    box = boxes[0]
    border = 0.2 * (box[2:] - box[:2])
    left, top = (box[:2] - border).clip(0).astype(int)
    right, bottom = (box[2:] + border).astype(int)
    scale = height / (box[3] - box[1])
    crop = image[top:bottom, left:right]
    pixels = cv2.resize(crop, None, None, scale, scale, cv2.INTER_AREA)
    return pixels, (box - (left, top, left, top)) * scale


def _select_visible(boxes: np.ndarray) -> Detections:
    """Number (n, 4) corners, and keep those that are whole and not tiny."""
    faces = Detections(
        boxes, np.ones(len(boxes)), track_ids=np.arange(len(boxes))
    )
    return faces[get_scored_mask(boxes, SIZE)]
