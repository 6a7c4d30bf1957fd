"""Tells a weak detector from boxes that were written the wrong way."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import xywh_to_xyxy, xyxy_to_xywh
from mmfacedet.structures.detections import Detections

_EXPECTED_FORMAT = (
    'Rows must be "x y w h score": the top left corner and the size, in '
    'pixels of the original image.'
)
# A score below this is worth the time to try other box formats.
_MAX_SUSPECT_SCORE = 0.5
# Another box format must double the score and add this much, beyond chance.
_MIN_SCORE_INCREASE = 0.1
# Boxes in the pixels of a resized image still meet a few faces by chance.
_CHANCE_SCORE = 0.02


def _cxcywh_to_xyxy(rows: np.ndarray) -> np.ndarray:
    return xywh_to_xyxy(rows) - np.tile(rows[:, 2:] / 2, 2)


# Each takes a file's first four columns and gives corners.
_BOX_CONVERTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    'corners, "x1 y1 x2 y2"': np.asarray,
    'centres, "cx cy w h"': _cxcywh_to_xyxy,
    '"y x h w"': lambda rows: xywh_to_xyxy(rows[:, [1, 0, 3, 2]]),
}


def check_boxes(
    source: str,
    detections: Mapping[str, Detections],
    score: float,
    rescore: Callable[[Mapping[str, Detections]], float],
) -> None:
    """Raise if a low score comes from the format rather than the detector.

    Args:
        source: The file or directory, for messages.
        detections: What was read from it as ``x y w h score``.
        score: Their score, from 0 to 1.
        rescore: Gives that score for other detections.
    """
    if score >= _MAX_SUSPECT_SCORE:
        return
    rows = {
        name: xyxy_to_xywh(image_detections.boxes)
        for name, image_detections in detections.items()
    }
    values = np.concatenate(list(rows.values()))
    if not len(values):
        raise InputError(f'{source} holds no detections.')
    if 0 < np.quantile(np.abs(values), 0.99) < 2:
        raise InputError(
            f'{source}: the boxes are fractions of the image. '
            f'{_EXPECTED_FORMAT}'
        )
    for box_format, convert in _BOX_CONVERTERS.items():
        # FDDB scores inside-out boxes too, and some meet a face by chance.
        if (xyxy_to_xywh(convert(values))[:, 2:] < 0).any(axis=1).mean() > 0.5:
            continue
        converted_score = rescore(
            {
                name: Detections(convert(rows[name]), image_detections.scores)
                for name, image_detections in detections.items()
            }
        )
        if converted_score > max(2 * score, score + _MIN_SCORE_INCREASE):
            raise InputError(
                f'{source}: the boxes seem to be {box_format}; they score '
                f'{converted_score:.1%} read that way and {score:.1%} '
                f'otherwise. {_EXPECTED_FORMAT}'
            )
    if score == 0:
        raise InputError(
            f'{source}: no detection matches a face. {_EXPECTED_FORMAT}'
        )
    if score < _CHANCE_SCORE:
        logging.getLogger(__name__).warning(
            '%s: hardly any detection matches a face. %s',
            source,
            _EXPECTED_FORMAT,
        )
