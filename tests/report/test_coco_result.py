import numpy as np
import pytest

from mmfacedet.evaluation.coco import evaluate_coco
from mmfacedet.report.coco_result import evaluate_labelled_images
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord


def create_random_set(rng):
    """Return six images' noisy, duplicated detections, and their records."""
    detections, records = {}, {}
    for name in 'abcdef':
        count = rng.integers(0, 7)
        corners = rng.uniform(0, 80, (count, 2))
        faces = np.c_[corners, corners + rng.uniform(15, 30, (count, 2))]
        records[name] = ImageRecord(name, faces, rng.random(count) < 0.2)
        boxes = faces.repeat(rng.integers(0, 3, count), axis=0)
        boxes += rng.normal(0, 2, boxes.shape)
        detections[name] = Detections(boxes, rng.random(len(boxes)))
    return detections, records


@pytest.mark.parametrize('seed', range(8))
def test_weighted_metrics_equal_coco_on_repeated_images(seed):
    rng = np.random.default_rng(seed)
    detections, records = create_random_set(rng)
    result = evaluate_labelled_images(detections, records)
    weights = np.r_[np.ones((1, 6), int), rng.integers(0, 4, (2, 6))]
    actual = result.compute_weighted_metrics(weights)
    for index, repeat_counts in enumerate(weights):
        names = np.repeat(list(records), repeat_counts)
        expected = evaluate_coco(
            [detections[name] for name in names],
            [records[name] for name in names],
        )
        for key, values in actual.items():
            assert values[index] == pytest.approx(getattr(expected, key))
    assert result.metrics == pytest.approx(
        {key: values[0] for key, values in actual.items()}
    )


def test_matches_classify_duplicate_ignored_and_background_boxes():
    faces = np.array([[x, 0, x + 10, 10] for x in (0, 20, 40)], float)
    record = ImageRecord('a', faces, np.array([False, True, False]))
    boxes = np.r_[faces[[0, 0, 1]], [[70, 70, 80, 80]]]
    detections = Detections(boxes, np.array([0.6, 0.9, 0.8, 0.7]))
    result = evaluate_labelled_images({'a': detections}, {'a': record})
    detected_mask, false_positive_mask = result.matches.judge(0.5)
    assert detected_mask.tolist() == [True, False, False]
    assert false_positive_mask.tolist() == [True, False, False, True]
    assert result.matches.on_face.tolist() == [True, True, True, False]
    assert result.matches.face_scores[0] == 0.9
    assert result.metrics['ap50'] == pytest.approx(51 / 101)
