import os

import numpy as np
import pytest

from mmfacedet.evaluation.fddb import evaluate_fddb
from mmfacedet.evaluation.fddb_overlap import (
    compute_box_overlaps,
    compute_ellipse_overlaps,
)
from mmfacedet.formats import fddb
from tests.tiny_sets import make_detections

SIZE = (100, 60)
# Covers the whole image, so a box's IoU is its share of the 6,000 pixels.
WHOLE = np.array([[500.0, 500, 0, 50, 30]])


@pytest.mark.parametrize(
    ('box', 'pixels'),
    [
        ([10, 10, 19, 14], 50),
        ([9.6, 10.5, 18.5, 14.4], 45),
        ([19, 14, 10, 10], 50),
        ([-9, 55, 9, 1e30], 50),
        ([100, 0, 120, 20], 0),
    ],
    ids=['inclusive', 'rounded', 'flipped', 'clipped', 'outside'],
)
def test_box_overlaps_count_pixels(box, pixels):
    assert (
        compute_box_overlaps(np.array([box], float), WHOLE, SIZE)
        == pixels / 6000
    )


def test_ellipse_angle_rotates_from_x_to_y():
    face = np.array([[28, 4, np.pi / 4, 50, 30]])
    boxes = np.array([[60.0, 40, 70, 50], [60, 10, 70, 20]])
    below, above = compute_box_overlaps(boxes, face, SIZE)[:, 0]
    assert below > 0.1
    assert above == 0


def test_ellipse_overlaps_return_expected_iou():
    face = np.array([[28.0, 20, 0, 50, 30]])
    ellipses = np.array(
        [[28.9, 20.9, 0, 50, 30], [14, 10, 0, 50, 30], [5, 5, 0, -50, 30]]
    )
    same, half, outside = compute_ellipse_overlaps(ellipses, face, SIZE)[:, 0]
    assert (same, outside) == (1, 0)
    assert half == pytest.approx(1 / 4, abs=0.02)


def test_evaluate_fddb_rematches_at_each_threshold():
    actual = make_detections(
        [0, 0, 79, 59, 0.1], [0, 0, 49, 59, 0.9], [0, 0, 9, 59, 0.1]
    )
    result = evaluate_fddb(
        {
            'a': actual,
            'b': make_detections(),
            'c': make_detections([0, 0, 9, 9, 0.5]),
        },
        {'a': WHOLE, 'b': WHOLE, 'c': WHOLE[:0], 'unscored': WHOLE},
        dict.fromkeys('abc', SIZE),
    )
    assert result.thresholds.tolist() == [0.9, 0.5, 0.1]
    # An IoU of exactly 0.5 is a false positive, yet counts as continuous.
    assert result.false_positives.tolist() == [1, 2, 3]
    assert result.discrete.tolist() == [0, 0, 0.5]
    assert result.continuous == pytest.approx([0.25, 0.25, 0.4])
    assert result.get_rates(2) == {
        'discrete': 0,
        'continuous': 0.25,
        'false_positives': 2,
    }
    assert set(result.get_rates(0).values()) == {0}
    assert 'partial: 3 of 4 images' in str(result)


def test_evaluate_fddb_returns_zero_without_detections():
    result = evaluate_fddb({'a': make_detections()}, {'a': WHOLE}, {'a': SIZE})
    assert set(result.get_rates().values()) == {0}


@pytest.mark.parametrize('detector', ['mtcnn', 's3fd'])
def test_evaluate_fddb_matches_official_curves(real_data, tmp_path, detector):
    """Without the images, clip at FDDB's largest size and allow for that."""
    ground_truth = fddb.read_folds(real_data / 'annotations/fddb')
    if root := os.environ.get('MMFACEDET_TEST_FDDB'):
        sizes, rate, errors = (
            fddb.read_image_sizes(root, ground_truth),
            0.0002,
            1,
        )
    else:
        sizes, rate, errors = (
            dict.fromkeys(ground_truth, (450, 450)),
            0.002,
            10,
        )
    directory = real_data / f'reference-results/fddb-{detector}'
    actual = fddb.read_detections(directory / 'detections.txt', ground_truth)
    evaluate_fddb(actual, ground_truth, sizes).write_curves(tmp_path)
    for name in ('DiscROC.txt', 'ContROC.txt'):
        actual_result, official = (
            np.loadtxt(tmp_path / name),
            np.loadtxt(directory / name),
        )
        # The official curves may end with a point for no detections at all.
        official = official[official[:, 0] > 0]
        assert actual_result[:, 0] == pytest.approx(official[:, 0], abs=rate)
        assert np.abs(actual_result[:, 1] - official[:, 1]).max() <= errors
