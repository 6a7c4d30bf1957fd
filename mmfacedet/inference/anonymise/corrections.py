"""Applies ``--keep``, ``--keep-region`` and ``--hide-region``."""

from collections.abc import Iterable, Sequence

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.areas import compute_overlaps
from mmfacedet.inference.anonymise.frame_record import NO_TRACK, FrameRecord
from mmfacedet.structures.detections import Detections

Coordinates = Iterable[Sequence[float]]
# Two boxes are of one face if they have this IoU in every frame.
_DUPLICATE_IOU = 0.6


class Corrections:
    """A user's exceptions to the detections; see ``FaceBlurrer``.

    Coordinates are pixels, or fractions of the size if none exceeds 1.
    """

    def __init__(
        self,
        keep: Coordinates = (),
        keep_regions: Coordinates = (),
        hide_regions: Coordinates = (),
    ) -> None:
        self.keep_points = [
            _parse_numbers('--keep', point, (2, 3)) for point in keep
        ]
        self._keep_regions = _parse_regions('--keep-region', keep_regions)
        self._hide_regions = _parse_regions('--hide-region', hide_regions)

    def select_hidden(
        self, record: FrameRecord, shape: tuple[int, ...]
    ) -> tuple[Detections, np.ndarray]:
        """Return the faces and the (n, 4) regions to redact in one frame."""
        record.check_shape(shape)
        return self.get_hidden_faces(record), self.get_hide_regions(
            record.shape
        )

    def get_hide_regions(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return (n, 4) corners in a frame of (height, width)."""
        return _fit_regions('--hide-region', self._hide_regions, shape)

    def get_hidden_faces(self, record: FrameRecord) -> Detections:
        """Omit the kept faces, and those wholly inside a keep region."""
        faces = record.get_hidden_faces()
        regions = _fit_regions(
            '--keep-region', self._keep_regions, record.shape
        )
        boxes = faces.boxes.clip(0, record.shape[::-1] * 2)[:, None]
        is_inside = (boxes[..., :2] >= regions[:, :2]) & (
            boxes[..., 2:] <= regions[:, 2:]
        )
        return faces[~np.any(is_inside.all(2), axis=1)]

    def mark_kept_faces(self, records: Sequence[FrameRecord]) -> None:
        """Set ``is_kept`` for the face or track at each keep point."""
        times = np.array([record.time for record in records])
        for point in self.keep_points:
            label = f'--keep {_format_numbers(point[:2])}'
            time = point[2] if len(point) == 3 else 0
            label += f'@{time:g}' * (len(point) == 3)
            end = times[-1] + np.diff(times[-2:]).sum()
            if time > end + 1e-3:
                raise InputError(f'{label}: the source ends at {end:g} s')
            # The frame that a player shows then; the first of a still's pages.
            index = times.searchsorted(time + 1e-3) - 1 if times[-1] else 0
            record = records[int(index)]
            position = _convert_to_pixels(point[:2], record.shape)
            row = _find_face(record.faces.boxes, position)
            if row is None:
                raise InputError(
                    f'{label}: {_describe_miss(record, position, times[-1])}'
                )
            if not times[-1]:
                boxes = record.faces.boxes
                ious = compute_overlaps(boxes[row], boxes)[0]
                record.is_kept[ious >= _DUPLICATE_IOU] = True
            elif (track_id := record.get_track_ids()[row]) == NO_TRACK:
                raise InputError(
                    f'{label}: this face has no track. It needs a --carry '
                    'above 0, or an "id" in the --faces file.'
                )
            else:
                _mark_track(records, track_id)


def _mark_track(records: Sequence[FrameRecord], track_id: int) -> None:
    """Keep a track, and each other one that duplicates it in all frames."""
    duplicates, distinct = {track_id}, {NO_TRACK}
    for record in records:
        track_ids, boxes = record.get_track_ids(), record.faces.boxes
        is_duplicate = track_ids == track_id
        for box in boxes[is_duplicate]:
            is_duplicate |= compute_overlaps(box, boxes)[0] >= _DUPLICATE_IOU
        duplicates.update(track_ids[is_duplicate].tolist())
        distinct.update(track_ids[~is_duplicate].tolist())
    kept_ids = list(duplicates - distinct)
    for record in records:
        record.is_kept[np.isin(record.get_track_ids(), kept_ids)] = True


def _find_face(boxes: np.ndarray, position: np.ndarray) -> int | None:
    """Return the row of the box that contains x, y closest to its centre."""
    is_inside = (boxes[:, :2] <= position) & (position <= boxes[:, 2:])
    rows = np.flatnonzero(is_inside.all(1))
    if not len(rows):
        return None
    return int(rows[_compute_distances(boxes[rows], position).argmin()])


def _compute_distances(boxes: np.ndarray, position: np.ndarray) -> np.ndarray:
    return np.hypot(*((boxes[:, :2] + boxes[:, 2:]) / 2 - position).T)


def _describe_miss(
    record: FrameRecord, position: np.ndarray, duration: float
) -> str:
    height, width = record.shape
    text = f'no face is at this point of the {width} x {height} image'
    if duration:
        text += f' at {record.time:g} s (the form is X,Y@SECONDS)'
    if len(boxes := record.faces.boxes):
        box = boxes[_compute_distances(boxes, position).argmin()]
        centre = ((box[:2] + box[2:]) / 2).round()
        text += f'; the nearest is at {_format_numbers(centre)}'
    return text


def _parse_numbers(
    flag: str, values: Sequence[float], lengths: tuple[int, ...]
) -> np.ndarray:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    is_valid = numbers.ndim == 1 and len(numbers) in lengths
    if not is_valid or not (np.isfinite(numbers) & (numbers >= 0)).all():
        count = ' or '.join(map(str, lengths))
        raise InputError(
            f'each {flag} is {count} numbers from 0, not {values!r}'
        )
    return numbers


def _parse_regions(flag: str, regions: Coordinates) -> list[np.ndarray]:
    parsed = [_parse_numbers(flag, region, (4,)) for region in regions]
    for region in parsed:
        if (region[2:] <= region[:2]).any():
            raise InputError(
                f'{flag} {_format_numbers(region)}: must be X1,Y1,X2,Y2, the '
                'top left and then the bottom right corner'
            )
    return parsed


def _fit_regions(
    flag: str, regions: list[np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    boxes = [_convert_to_pixels(region, shape) for region in regions]
    for box in boxes:
        if box[2] > shape[1] or box[3] > shape[0]:
            raise InputError(
                f'{flag} {_format_numbers(box)}: exceeds the image of '
                f'{shape[1]} x {shape[0]} pixels'
            )
    return np.reshape(boxes, (-1, 4))


def _convert_to_pixels(
    coordinates: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    if coordinates.max() > 1:
        return coordinates
    return coordinates * np.resize(shape[1::-1], len(coordinates))


def _format_numbers(numbers: np.ndarray) -> str:
    return ','.join(f'{number:g}' for number in numbers)
