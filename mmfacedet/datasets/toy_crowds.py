"""Composes a tiny crowd data set in WIDER FACE's layout, with no download.

Every face is the public-domain US Navy portrait of Grace Hopper that ships
with matplotlib. The set proves that training works, and nothing more.
"""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data

from mmfacedet.datasets.widerface import ANNOTATIONS
from mmfacedet.formats.widerface_truth import write_ground_truth
from mmfacedet.media.images import read_image
from mmfacedet.structures.records import ImageRecord

WIDTH, HEIGHT = 320, 256
# Corners in the portrait, in pixels.
HEAD = np.array([130, 10, 400, 390])
FACE = np.array([172, 108, 356, 335])
# The minimum face height in pixels that each subset counts.
SUBSETS = {'easy': 32, 'medium': 18, 'hard': 0}


def write_toy_crowds(
    root: Path, train: int = 128, val: int = 24, seed: int = 0
) -> None:
    """Write so many images, their annotations and val's ground truth."""
    rng = np.random.default_rng(seed)
    portrait = read_image(str(get_sample_data('grace_hopper.jpg', False)))
    _write_split(root, 'train', train, portrait, rng)
    records = _write_split(root, 'val', val, portrait, rng)
    write_ground_truth(
        root / 'eval_tools/ground_truth',
        records,
        {
            subset: [
                r.boxes[:, 3] - r.boxes[:, 1] >= min_height for r in records
            ]
            for subset, min_height in SUBSETS.items()
        },
    )


def _write_split(
    root: Path,
    split: str,
    count: int,
    portrait: np.ndarray,
    rng: np.random.Generator,
) -> list[ImageRecord]:
    directory = root / f'WIDER_{split}/images'
    (directory / '0--Crowd').mkdir(parents=True, exist_ok=True)
    records, lines = [], []
    for index in range(count):
        image, boxes = _compose_crowd(portrait, rng)
        name = f'0--Crowd/0_Crowd_{split}_{index}.jpg'
        cv2.imencode('.jpg', image)[1].tofile(directory / name)
        records.append(ImageRecord(name, boxes, np.zeros(len(boxes), bool)))
        lines += [name, str(len(boxes))]
        lines += [
            f'{x1:.0f} {y1:.0f} {x2 - x1:.0f} {y2 - y1:.0f} 0 0 0 0 0 0'
            for x1, y1, x2, y2 in boxes
        ]
    annotations = root / ANNOTATIONS[split]
    annotations.parent.mkdir(exist_ok=True)
    annotations.write_text('\n'.join(lines) + '\n')
    return records


def _compose_crowd(
    portrait: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return one (h, w, 3) crowd and its (n, 4) corner boxes."""
    noise = rng.integers(256, size=(8, 10, 3), dtype=np.uint8)
    image = cv2.resize(noise, (WIDTH, HEIGHT))
    occupied_mask = np.zeros((HEIGHT, WIDTH), bool)
    head = portrait[HEAD[1] : HEAD[3], HEAD[0] : HEAD[2]]
    uniform = portrait[HEAD[3] :]
    face = (FACE.reshape(2, 2) - HEAD[:2]) / head.shape[1::-1]
    boxes = []
    # Large patches go first, or they would find no room.
    for height in np.sort(16 * 6 ** (rng.random(70) ** 2))[::-1].astype(int):
        width = round(height * rng.uniform(0.62, 0.8))
        x, y = rng.integers([WIDTH - width, HEIGHT - height])
        region = np.s_[y : y + height, x : x + width]
        if occupied_mask[region].any():
            continue
        occupied_mask[region] = True
        # Patches without a face keep the network from learning patch edges.
        is_face, flipped = rng.random(2) < (0.75, 0.5)
        patch = cv2.resize(
            head if is_face else uniform,
            (width, height),
            interpolation=cv2.INTER_AREA,
        )
        patch = cv2.multiply(patch, (*rng.uniform(0.7, 1.3, 3), 0))
        image[region] = patch[:, ::-1] if flipped else patch
        if is_face:
            box = face.copy()
            if flipped:
                box[:, 0] = 1 - face[::-1, 0]
            boxes.append((box * (width, height) + (x, y)).round())
    return image, np.array(boxes, np.float32).reshape(-1, 4)
