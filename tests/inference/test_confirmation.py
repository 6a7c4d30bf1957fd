import numpy as np
import pytest

from mmfacedet.inference import blur_defaults as defaults
from mmfacedet.inference.backends.base import SCORE_THRESHOLD
from mmfacedet.inference.confirmation import ScoreRule
from mmfacedet.structures.detections import Detections
from tests.squares import SquareDetector, paint_squares

RULE = ScoreRule(0.2, is_fixed=False)


def select_scores(rule, *faces):
    """Take each face's side and score."""
    sides, scores = np.array(faces).T
    detections = Detections(sides[:, None] * (0, 0, 1, 1), scores)
    return rule.select_accepted(detections).scores.tolist()


@pytest.mark.parametrize(
    'side, factor', [(10, defaults.SMALL_FACTOR), (500, defaults.LARGE_FACTOR)]
)
def test_select_accepted_uses_the_threshold_for_the_size(side, factor):
    above, below = 0.2 * factor + 0.01, 0.2 * factor - 0.01
    assert select_scores(RULE, (side, above), (side, below)) == [above]


@pytest.mark.parametrize(
    'side, count, is_accepted', [(20, 2, True), (20, 1, False), (90, 2, False)]
)
def test_select_accepted_keeps_low_scores_among_similar_faces(
    side, count, is_accepted
):
    scores = select_scores(RULE, *[(side, 0.9)] * count, (12, 0.2))
    assert (0.2 in scores) == is_accepted


@pytest.mark.parametrize('confident_count', [2, 10])
def test_select_accepted_limits_the_low_scores_that_a_crowd_admits(
    confident_count,
):
    low_scores = np.linspace(0.1, 0.3, 500).tolist()
    faces = [(20, 0.9)] * confident_count + [(12, s) for s in low_scores]
    limit = defaults.MAX_UNCERTAIN_PER_FACE * confident_count
    expected = [0.9] * confident_count + low_scores[-limit:]
    assert select_scores(RULE, *faces) == expected


def test_select_accepted_applies_a_fixed_threshold_at_every_size():
    faces = (10, 0.2), (500, 0.2), (10, 0.19), (10, 0.9), (10, 0.9)
    assert select_scores(ScoreRule(0.2, True), *faces) == [0.2, 0.2, 0.9, 0.9]


def test_rescore_small_raises_a_face_and_halves_a_false_positive():
    boxes = np.array([[20, 20, 32, 32], [70, 70, 82, 82]])
    arguments = (
        SquareDetector(),
        paint_squares(100, 100, boxes[:1]),
        Detections(boxes.astype(np.float32), np.array([0.3, 0.3])),
    )
    scores = RULE.rescore_small(*arguments).scores
    assert scores == pytest.approx([0.56, 0.15], abs=0.01)
    assert ScoreRule(0.2, True).rescore_small(*arguments) is arguments[2]


def test_rescore_small_keeps_a_score_that_detect_reports():
    boxes = np.array([[70, 70, 82, 82]], np.float32)
    detections = Detections(boxes, np.array([SCORE_THRESHOLD]))
    image = paint_squares(100, 100, [])
    rescored = RULE.rescore_small(SquareDetector(), image, detections)
    assert RULE.select_accepted(rescored).scores.tolist() == [SCORE_THRESHOLD]
