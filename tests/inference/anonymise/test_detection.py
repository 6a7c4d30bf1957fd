from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mmfacedet.inference.anonymise.detection import RedactionDetector
from mmfacedet.inference.detector import FaceDetector
from tests.squares import SquareDetector, paint_squares


def count_boxes(images, carry=0.5, backend=None):
    """Return the number of redacted boxes in each frame, at 30 a second."""
    detector = FaceDetector(
        backend or SquareDetector(), score_threshold=0.2, size='original'
    )
    frames = (
        (SimpleNamespace(time=index / 30), [image])
        for index, image in enumerate(images)
    )
    results = RedactionDetector(detector, 0.25, carry).detect_frames(frames)
    return [len(faces.detections) for _, faces in results]


def test_detect_frames_ends_a_box_at_a_scene_change():
    cells = np.random.default_rng(0).integers(0, 120, (2, 9, 16, 3), 'u1')
    first, second = (cv2.resize(part, (320, 180)) for part in cells)
    with_face = first | paint_squares(180, 320, [(50, 50, 70, 70)])
    assert count_boxes([with_face, first, second, second]) == [1, 1, 0, 0]


@pytest.mark.parametrize('carry', [0, 0.2, 0.5])
@pytest.mark.parametrize('first_index', [1, 7])
def test_detect_frames_covers_a_tiny_face_that_appears_between_keyframes(
    carry, first_index
):
    # Only a pass at full resolution detects it.
    images = [
        paint_squares(64, 1100, [(500, 20, 509, 29)] * (index >= first_index))
        for index in range(22)
    ]
    counts = count_boxes(images, carry, SquareDetector(min_side=8))
    assert min(counts[first_index:]) == 1
