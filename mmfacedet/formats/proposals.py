"""A detector's detections on training images, as JSON Lines.

Each line has an image's absolute ``path``, its ``boxes`` as x1, y1, x2, y2 in
pixels, and their ``scores``. ``teacher_boxes`` and ``teacher_scores`` are
optional: some of the image's labelled boxes, with a teacher's scores for them.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import BlockFile, FileError
from mmfacedet.structures.detections import Detections

NO_DETECTIONS = Detections(np.zeros((0, 4), 'f4'), np.zeros(0, 'f4'))
# The prefix of each field's keys.
_PREFIXES = '', 'teacher_'


class MinedImage(NamedTuple):
    proposals: Detections = NO_DETECTIONS
    teacher: Detections = NO_DETECTIONS


def format_proposals(path: str, mined: MinedImage) -> str:
    """Return the line of an image."""
    row: dict = dict(path=path)
    for prefix, part in zip(_PREFIXES, mined, strict=True):
        row[f'{prefix}boxes'] = part.boxes.astype(float).round(1).tolist()
        row[f'{prefix}scores'] = part.scores.astype(float).round(3).tolist()
    return json.dumps(row) + '\n'


def read_proposals(path: Path) -> dict[str, MinedImage]:
    """Return each image's row, by its path."""
    if not path.is_file():
        raise InputError(
            f'{path}: no such file. tools/mine_proposals.py writes it.'
        )
    file, images = BlockFile(path), {}
    for text, line in zip(file.lines, file.numbers, strict=True):
        try:
            row = dict(teacher_boxes=[], teacher_scores=[]) | json.loads(text)
            parts = (_parse_detections(row, prefix) for prefix in _PREFIXES)
            images[str(row['path'])] = MinedImage(*parts)
        except (KeyError, TypeError, ValueError) as error:
            reason = f'expected path, boxes and scores as JSON ({error!r}).'
            raise FileError(path, line, reason) from None
    return images


def _parse_detections(row: dict, prefix: str) -> Detections:
    boxes = np.array(row[f'{prefix}boxes'], np.float32).reshape(-1, 4)
    scores = np.array(row[f'{prefix}scores'], np.float32).reshape(len(boxes))
    return Detections(boxes, scores)
