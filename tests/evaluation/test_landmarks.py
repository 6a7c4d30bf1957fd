import numpy as np
import pytest

from mmfacedet.evaluation.landmarks import (
    LandmarkResult,
    compute_face_errors,
    match_landmarks,
)


def test_landmark_error_covers_detected_faces_with_landmarks():
    boxes = np.array([[x, 0, x + 25, 100] for x in (0, 100, 200)], np.float32)
    ground_truth = np.zeros((3, 5, 2), np.float32)
    ground_truth[0, 4] = ground_truth[2] = np.nan
    # The second face's only detection overlaps it by a third.
    actual = boxes + np.array([[1], [12.5], [0]]) * (1, 0, 1, 0)
    points = np.tile(np.float32([3, 4]), (3, 5, 1))
    points[0, 4] = 1000
    errors = compute_face_errors(
        boxes, ground_truth, match_landmarks(boxes, actual, points)
    )
    assert LandmarkResult.from_errors(errors) == pytest.approx((5 / 50, 1 / 2))
