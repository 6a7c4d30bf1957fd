import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.evaluation.fddb import evaluate_fddb
from mmfacedet.evaluation.thresholds import find_best_thresholds
from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.formats.widerface_truth import read_ground_truth
from tests.random_sets import make_random_fddb, make_random_wider
from tests.tiny_sets import (
    WIDER_DETECTIONS,
    make_detections,
    write_wider_ground_truth,
)


@pytest.fixture
def ground_truth(tmp_path):
    return read_ground_truth(write_wider_ground_truth(tmp_path))


def test_best_thresholds_match_worked_example(ground_truth):
    matches = evaluate_widerface(WIDER_DETECTIONS, ground_truth).matches
    best = find_best_thresholds(matches, 0.3)
    assert best.f1 == pytest.approx((0.2, 2 / 3, 2 / 3, 2 / 3, 1, 1))
    # The stray makes up for a's small face.
    assert best.counting == pytest.approx((0.5, 1 / 2, 1 / 3, 0.4, 1, 1 / 2))
    assert best.recall == pytest.approx((0.9, 1, 1 / 3, 1 / 2, 0, 1))
    assert find_best_thresholds(matches, 0.7).recall is None


@pytest.mark.parametrize(
    ('right', 'wrong', 'threshold'),
    [
        (0.876543, 0.1, 0.876),
        (0.999987, 0.999971, 0.99998),
        (-1.23456, -7, -1.24),
        (0.5, np.nextafter(0.5, 0), 0.5),
    ],
)
def test_best_thresholds_round_without_changing_selection(
    ground_truth, right, wrong, threshold
):
    actual = make_detections([10, 10, 30, 30, right], [90, 90, 99, 99, wrong])
    matches = evaluate_widerface({'1--B/b': actual}, ground_truth).matches
    assert find_best_thresholds(matches, 1).f1.threshold == threshold


def judged(matches, threshold):
    """Recall, F1, false positives and count error, from the verdicts."""
    actual, false = matches.judge(threshold)
    kept = matches.box_images[(matches.scores >= threshold) & ~matches.ignored]
    faces = matches.face_images[matches.counted]
    errors = [
        abs((kept == image).sum() - (faces == image).sum())
        for image in range(len(matches.names))
    ]
    f1 = 2 * actual.sum() / (len(faces) + len(kept))
    return actual.sum() / len(faces), f1, false.sum(), np.mean(errors)


@given(seed=st.integers(0, 999), wider=st.booleans())
def test_best_thresholds_equal_exhaustive_search(seed, wider):
    if wider:
        matches = evaluate_widerface(*make_random_wider(seed, 5)).matches
    else:
        matches = evaluate_fddb(*make_random_fddb(seed, 5)).matches
    scores = np.unique(matches.scores)
    recall, f1, _, errors = np.array([judged(matches, s) for s in scores]).T
    best = find_best_thresholds(matches, recall.max() / 2)
    assert best.f1.f1 == pytest.approx(f1.max())
    assert best.counting.count_error == pytest.approx(errors.min())
    assert best.recall.threshold == scores[recall >= recall.max() / 2].max()
    for point in best:
        assert point[2:] == pytest.approx(judged(matches, point.threshold))
