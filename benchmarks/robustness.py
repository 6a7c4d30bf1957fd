"""False positives and rotated faces, on model-labelled held-out photos."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.photo_sets import (
    add_labels_argument,
    read_held_out_labels,
    select_evenly,
)
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.evaluation.widerface_overlap import compute_paired_iou
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.faces import Faces
from mmfacedet.media.images import read_image
from mmfacedet.structures.boxes import transform_extents
from mmfacedet.structures.records import ImageRecord

ANGLES = (0, 30, 45, 60, 90, 135, 180)
_PHONE_PIXELS = 12e6
_MIN_PORTRAIT_FACE = 0.2  # As a fraction of the photo's height.
_MIN_ROTATED_FACE = 24  # In pixels.
_MIN_IOU = 0.3

Detector = Callable[[np.ndarray], Faces]
Sample = tuple[np.ndarray, ImageRecord]


def count_false_positives(
    detector: Detector, samples: Iterable[Sample], pixel_count: float | None
) -> float:
    """Return the mean count of boxes that match no labelled or ignored one.

    Args:
        pixel_count: Enlarge each photo to this area; None keeps its size.
    """
    counts = []
    for image, record in samples:
        scale = (pixel_count / image[..., 0].size) ** 0.5 if pixel_count else 1
        image = cv2.resize(image, None, None, scale, scale, cv2.INTER_CUBIC)
        ious = _compute_ious(detector(image).boxes / scale, record.boxes)
        counts.append((ious.max(1, initial=0) < _MIN_IOU).sum())
    return float(np.mean(counts))


def measure_rotation(
    detector: Detector, samples: Iterable[Sample], degrees: float
) -> dict[str, float]:
    """Return the recall and the mean roll error, in degrees, at one angle.

    The roll error is the rotation that best fits the predicted landmarks to
    the labelled ones, which is what ``Faces.align`` would leave.
    """
    is_detected, roll_errors = [], []
    for image, record in samples:
        image, matrix = _rotate_image(image, degrees)
        faces = detector(image)
        extents = record.boxes[:, 2:] - record.boxes[:, :2]
        selected = ~record.ignored & (extents.min(1) >= _MIN_ROTATED_FACE)
        centres = record.boxes[:, :2] + extents / 2
        centres = centres @ matrix[:, :2].T + matrix[:, 2]
        halves = transform_extents(extents, matrix[:, :2]) / 2
        boxes = np.hstack((centres - halves, centres + halves))
        ious = _compute_ious(boxes, faces.boxes)
        for index in np.flatnonzero(selected):
            is_detected.append(ious[index].max(initial=0) >= _MIN_IOU)
            if is_detected[-1] and faces.landmarks is not None:
                assert record.landmarks is not None
                expected = record.landmarks[index] @ matrix[:, :2].T @ (1, 1j)
                actual = faces.landmarks[ious[index].argmax()] @ (1, 1j)
                fit = np.vdot(expected - expected.mean(), actual)
                roll_errors.append(abs(np.angle(fit, deg=True)))
    return dict(
        recall=float(np.mean(is_detected)),
        roll_error=float(np.nanmean(roll_errors)),
    )


def _rotate_image(
    image: np.ndarray, degrees: float
) -> tuple[np.ndarray, np.ndarray]:
    """Rotate without cropping; also return the (2, 3) affine map."""
    size = np.array(image.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((size / 2).tolist(), degrees, 1)
    new_size = (abs(matrix[:, :2]) @ size).round().astype(int)
    matrix[:, 2] += (new_size - size) / 2
    return cv2.warpAffine(image, matrix, new_size.tolist()), matrix


def _compute_ious(boxes: np.ndarray, other_boxes: np.ndarray) -> np.ndarray:
    return compute_paired_iou(boxes.T[:, :, None], other_boxes.T[:, None])


def _is_portrait(record: ImageRecord) -> bool:
    return len(record.boxes) == 1 and not record.ignored[0]


def _load_samples(records: list[ImageRecord], limit: int) -> Iterator[Sample]:
    for record in select_evenly(records, limit):
        yield read_image(Path(record.name)), record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_labels_argument(parser)
    parser.add_argument(
        '--model', nargs='+', required=True, help='as for `detect`'
    )
    parser.add_argument(
        '--images', type=int, default=300, help='the most for each measure'
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    records = [r for path in args.labels for r in read_held_out_labels(path)]
    faceless = [record for record in records if not len(record.boxes)]
    with_faces = [record for record in records if not record.ignored.all()]
    portraits = [
        (image, record)
        for image, record in _load_samples(
            list(filter(_is_portrait, records)), args.images
        )
        if np.ptp(record.boxes[0, 1::2]) >= _MIN_PORTRAIT_FACE * len(image)
    ]
    if not (faceless and portraits):
        raise InputError(
            'The held_out rows need portraits and photos without faces; they '
            f'have {len(portraits)} and {len(faceless)}.'
        )
    faceless_samples = list(_load_samples(faceless, args.images))
    face_samples = list(_load_samples(with_faces, args.images))
    results: dict = dict(
        image_counts=dict(
            portraits=len(portraits),
            faceless=len(faceless_samples),
            rotated=len(face_samples),
        )
    )
    for model in args.model:
        detector = FaceDetector(model)
        results[Path(model).name] = dict(
            portrait_false_positives=count_false_positives(
                detector, portraits, _PHONE_PIXELS
            ),
            faceless_false_positives=count_false_positives(
                detector, faceless_samples, None
            ),
            rotation={
                degrees: measure_rotation(detector, face_samples, degrees)
                for degrees in ANGLES
            },
        )
    return CommandResult(results, json.dumps(results, indent=2))
