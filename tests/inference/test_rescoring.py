import numpy as np
import pytest

from mmfacedet.inference.rescoring import rescore_uncertain
from mmfacedet.structures.detections import Detections
from tests.squares import SquareDetector, paint_squares

FACE, BACKGROUND = (0, 20, 400, 420), (500, 100, 700, 300)


def rescore(boxes, scores):
    finder = SquareDetector()
    detections = Detections(np.float32(boxes), np.float32(scores))
    image = paint_squares(500, 800, [FACE])
    return rescore_uncertain(finder, image, detections), finder


def test_rescore_uncertain_ranks_a_face_above_a_false_positive():
    actual, _ = rescore([BACKGROUND, FACE], [0.6, 0.4])
    assert actual.boxes.tolist() == [list(FACE), list(BACKGROUND)]
    # SquareFinder scores the face, 64 pixels wide in its crop, 0.816.
    assert actual.scores == pytest.approx([(0.4 + 0.816) / 2, 0.3], abs=1e-3)


def test_rescore_uncertain_skips_small_and_confident_detections():
    scores = [0.7, 0.5, 0.09]
    actual, finder = rescore([BACKGROUND, (500, 0, 540, 47), FACE], scores)
    assert actual.scores == pytest.approx(scores)
    assert not finder.shapes


def test_rescore_uncertain_handles_more_than_one_batch():
    actual, finder = rescore([FACE, BACKGROUND] * 20, [0.5] * 40)
    assert actual.scores == pytest.approx([0.658] * 20 + [0.25] * 20, abs=1e-3)
    assert len(finder.shapes) == 40
