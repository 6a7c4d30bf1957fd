from dataclasses import replace

import numpy as np

from mmfacedet.inference.labelling.ensemble import (
    detect_with_ensemble,
    merge_passes,
)
from mmfacedet.structures.detections import Detections
from tests.squares import SquareDetector, paint_squares


def make_pass(*detections):
    """Take (box, score, point); all five landmarks are that point."""
    rows = [[*box, score, *point * 5] for box, score, point in detections]
    values = np.array(rows, np.float32).reshape(-1, 15)
    landmarks = values[:, 5:].reshape(-1, 5, 2)
    return Detections(values[:, :4], values[:, 4], landmarks)


def pack_detections(detections):
    """Return (n, 15) rows of box, score and landmarks."""
    points = detections.landmarks.reshape(-1, 10)
    return np.column_stack((detections.boxes, detections.scores, points))


def test_merge_passes_returns_no_rows_for_empty_passes():
    merged = merge_passes([make_pass(), make_pass()])
    assert pack_detections(merged).shape == (0, 15)


def test_merge_passes_weights_by_score_and_counts_miss_as_zero():
    merged = merge_passes(
        [
            make_pass(
                ((0, 0, 100, 100), 0.9, (50, 50)),
                ((200, 0, 300, 100), 0.6, (250, 50)),
            ),
            make_pass(((20, 0, 120, 100), 0.3, (54, 50))),
            make_pass(),
        ]
    )
    expected = make_pass(
        ((5, 0, 105, 100), 0.4, (51, 50)),
        # No second pass confirms these landmarks.
        ((200, 0, 300, 100), 0.2, (np.nan, np.nan)),
    )
    np.testing.assert_allclose(
        pack_detections(merged), pack_detections(expected), atol=1e-5
    )


def test_merge_passes_counts_one_detection_of_each_pass_for_a_face():
    point = (50, 50)
    merged = merge_passes(
        [
            make_pass(((0, 0, 100, 100), 0.8, point)),
            make_pass(
                ((0, 0, 60, 100), 0.4, point), ((40, 0, 100, 100), 0.3, point)
            ),
        ]
    )
    np.testing.assert_allclose(merged.scores, [0.6])


def test_merge_passes_drops_landmarks_that_disagree():
    box = (0, 0, 100, 100)
    merged = merge_passes(
        [make_pass((box, 0.8, (20, 50))), make_pass((box, 0.8, (80, 50)))]
    )
    (row,) = pack_detections(merged)
    assert row[:4].tolist() == list(box)
    assert np.isnan(row[5:]).all()


def test_detect_with_ensemble_swaps_landmarks_of_mirrored_pass():
    offsets = np.array([[-9, -5], [9, -5], [0, 0], [-6, 8], [6, 8]])

    class LandmarkFinder(SquareDetector):
        def detect_in_image(self, image, threshold):
            detections = super().detect_in_image(image, threshold)
            detections.landmarks[:] += offsets
            return detections

    class BoxFinder(SquareDetector):
        def detect_in_image(self, image, threshold):
            detections = super().detect_in_image(image, threshold)
            return replace(detections, landmarks=None)

    image = paint_squares(100, 210, [(20, 30, 60, 70)])
    merged = detect_with_ensemble([BoxFinder(), LandmarkFinder()], image, 0.5)
    (row,) = pack_detections(merged)
    np.testing.assert_allclose(row[:5], [20, 30, 60, 70, 0.81], atol=1e-4)
    expected = np.add((40, 50), offsets).ravel()
    np.testing.assert_allclose(row[5:], expected, atol=1e-4)
