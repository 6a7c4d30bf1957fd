import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmfacedet.errors import InputError
from mmfacedet.evaluation.coco import evaluate_coco
from mmfacedet.formats.blocks import xywh_to_xyxy
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord
from tests.tiny_sets import make_detections, make_record

FACE = [0, 0, 10, 10]


def test_evaluate_coco_matches_worked_example():
    ground_truth = ImageRecord(
        'a',
        np.array([FACE, [20, 0, 30, 10], [50, 50, 90, 90]]),
        np.array([False, False, True]),
    )
    actual = make_detections(
        [55, 55, 60, 60, 0.95],  # inside the ignored face
        [*FACE, 0.9],
        [0, 30, 9, 39, 0.8],
        [20, 0, 30, 7.2, 0.7],  # IoU 0.72: passes five of the ten thresholds
        [0, 30, 9, 39, 0.1],
    )
    both, first = (51 + 50 * 2 / 3) / 101, 51 / 101
    assert evaluate_coco([actual], [ground_truth]) == pytest.approx(
        (2 / 3, 1, 0.7, both, (both + first) / 2)
    )


def test_evaluate_coco_does_not_cap_detections():
    boxes = np.array(FACE) + np.arange(2000)[:, None] * [20, 0, 20, 0]
    result = evaluate_coco(
        [Detections(boxes, np.full(2000, 0.5))], [make_record('a', *boxes)]
    )
    assert result == pytest.approx((1, 1, 0.5, 1, 1))


def test_evaluate_coco_handles_empty_input():
    assert (
        evaluate_coco([make_detections()], [make_record('a', FACE)])
        == (0,) * 5
    )
    stray = make_detections([50, 50, 60, 60, 0.5])
    assert evaluate_coco([stray], [make_record('a', FACE)]) == (
        0,
        0,
        0.5,
        0,
        0,
    )
    with pytest.raises(InputError, match='need annotated faces'):
        evaluate_coco([make_detections([*FACE, 1])], [make_record('a')])


@pytest.mark.slow
@given(seed=st.integers(0, 999))
def test_evaluate_coco_equals_pycocotools(seed):
    rng = np.random.default_rng(seed)
    actual, ground_truth, results, faces = [], [], [], []
    for image, (n, m) in enumerate([(25, 8), *rng.integers(0, 12, (2, 2))]):
        rows = rng.integers([0, 0, 6, 6], [14, 14, 12, 12], (n + m, 4))
        scores, ignored = rng.integers(1, 6, n) / 5, np.arange(m) % 4 == 3
        actual.append(Detections(xywh_to_xyxy(rows[:n]), scores))
        ground_truth.append(ImageRecord('', xywh_to_xyxy(rows[n:]), ignored))
        common = [
            dict(image_id=image, category_id=1, bbox=row, area=1)
            for row in rows.tolist()
        ]
        results += [dict(common[i], score=scores[i]) for i in range(n)]
        faces += [
            dict(common[n + i], iscrowd=ignored[i], id=100 * image + i + 1)
            for i in range(m)
        ]
    coco = COCO()
    coco.dataset = dict(
        info={},
        images=[{'id': image} for image in range(3)],
        categories=[{'id': 1}],
        annotations=faces,
    )
    coco.createIndex()
    upstream = COCOeval(coco, coco.loadRes(results), 'bbox')
    upstream.evaluate()
    upstream.accumulate()
    upstream.summarize()
    result = evaluate_coco(actual, ground_truth)
    assert [result.ap50_95, result.ap50] == pytest.approx(upstream.stats[:2])
