"""Reads detections from COCO's result JSON or from ``faces.json``."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmfacedet.formats.blocks import FileError, read_text, xywh_to_xyxy
from mmfacedet.structures.detections import Detections

_EXPECTED_FORMAT = (
    'Expected the faces.json of `mmfacedet detect`, or a list of objects '
    'with file_name, bbox (x, y, w, h) and score, as `mmfacedet test '
    '--json-prefix` writes.'
)
_FACES_FORMAT_VERSION = 1


class JsonDetections(NamedTuple):
    """A result file's contents.

    Attributes:
        detections: By the image's path as written in the file; in pixels.
        lists_empty_images: Whether images without detections are included.
    """

    detections: dict[str, Detections]
    lists_empty_images: bool


def read_json_detections(path: str | Path) -> JsonDetections:
    """Read either format. The frames in a ``faces.json`` are omitted."""
    text = read_text(path)
    try:
        content = json.loads(text)
        if isinstance(content, list):
            return JsonDetections(_parse_coco_results(content), False)
        return JsonDetections(_parse_faces_file(content), True)
    except json.JSONDecodeError as error:
        raise FileError(path, error.lineno, f'{error.msg}.') from None
    except KeyError as error:
        reason = f'the key {error} is missing'
    except (RecursionError, TypeError, ValueError) as error:
        reason = str(error)
    raise FileError(path, 0, f'{reason}. {_EXPECTED_FORMAT}')


def _parse_coco_results(entries: list[Any]) -> dict[str, Detections]:
    rows_by_image = defaultdict(list)
    for entry in entries:
        row = [*entry['bbox'], entry['score']]
        rows_by_image[str(entry['file_name'])].append(row)
    arrays = {
        name: _convert_rows(name, rows) for name, rows in rows_by_image.items()
    }
    return {
        name: Detections(xywh_to_xyxy(rows), rows[:, 4])
        for name, rows in arrays.items()
    }


def _parse_faces_file(content: Any) -> dict[str, Detections]:
    if content['format'] != _FACES_FORMAT_VERSION:
        raise ValueError(f'format {content["format"]} is not supported')
    detections = {}
    for entry in content['images']:
        if 'frame' not in entry:
            name = str(entry['file'])
            rows = _convert_rows(
                name, [[*x['box'], x['score']] for x in entry['faces']]
            )
            detections[name] = Detections(rows[:, :4], rows[:, 4])
    return detections


def _convert_rows(name: str, rows: list[list[Any]]) -> np.ndarray:
    """Return one image's (n, 5) box coordinates and scores."""
    if all(len(row) == 5 for row in rows):
        array = np.array(rows, np.float64).reshape(-1, 5)
        if np.isfinite(array).all():
            return array
    raise ValueError(f'a detection in {name} is not 4 + 1 finite numbers')
