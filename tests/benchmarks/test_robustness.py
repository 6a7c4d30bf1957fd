import numpy as np
import pytest

from benchmarks.robustness import (
    count_false_positives,
    measure_rotation,
)
from mmfacedet.inference.faces import Faces
from mmfacedet.structures.records import ImageRecord

IMAGE = np.zeros((200, 200, 3), np.uint8)
BOX = np.float32([[70, 70, 130, 130]])
LANDMARKS = np.float32(
    [[[85, 90], [115, 90], [100, 100], [90, 115], [110, 115]]]
)
SAMPLES = [(IMAGE, ImageRecord('', BOX, np.zeros(1, bool), LANDMARKS))]


def detect_upright_face_at_centre(image):
    shift = len(image) / 2 - 100
    return Faces(BOX + shift, np.ones(1), LANDMARKS + shift, image)


@pytest.mark.parametrize('degrees', [0, 45, 90])
def test_measure_rotation_reports_the_roll_that_landmarks_miss(degrees):
    actual = measure_rotation(detect_upright_face_at_centre, SAMPLES, degrees)
    assert actual == pytest.approx(
        dict(recall=1, roll_error=degrees), abs=0.01
    )


def test_count_false_positives_matches_at_the_enlarged_scale():
    detector = detect_upright_face_at_centre
    assert count_false_positives(detector, SAMPLES, None) == 0
    # At four times the side, the 60-pixel box is too small for the face.
    assert count_false_positives(detector, SAMPLES, 800**2) == 1
