import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.evaluation import fddb
from mmfacedet.evaluation.bootstrap import Difference, compare_results
from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.formats.widerface_truth import ImageGroundTruth
from tests.random_sets import make_random_fddb, make_random_wider
from tests.tiny_sets import make_detections

FACE = [0, 0, 9, 9]


@given(
    seed=st.integers(0, 999),
    times=st.lists(st.integers(0, 3), min_size=4, max_size=4),
    wider=st.booleans(),
)
def test_reweigh_equals_duplicating_images(seed, times, wider):
    times = [1, *times]
    evaluate = evaluate_widerface if wider else fddb.evaluate_fddb
    parts = (make_random_wider if wider else make_random_fddb)(
        seed, len(times)
    )
    copies = [
        {
            f'{name}-{copy}': value
            for (name, value), count in zip(part.items(), times, strict=True)
            for copy in range(count)
        }
        for part in parts
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fddb, 'FALSE_POSITIVES', 20)
        weighted = evaluate(*parts).compute_weighted_metrics(np.array([times]))
    copied = evaluate(*copies)
    expected = copied.metrics if wider else copied.get_rates(20)
    for key, [value] in weighted.items():
        assert value == pytest.approx(expected[key])


def finds(flags, faces=1):
    """A detector without false positives, so that its AP is its recall."""
    boxes = np.array([FACE]) + 20 * np.arange(faces)[:, None]
    counted = np.tile([False, True, True], (faces, 1))
    ground_truth = {
        f'e/{i}': ImageGroundTruth(boxes, counted) for i in range(len(flags))
    }
    actual = {
        name: make_detections(*([*box, 1] for box in boxes if flag))
        for name, flag in zip(ground_truth, flags, strict=True)
    }
    return evaluate_widerface(actual, ground_truth)


@pytest.mark.slow
@pytest.mark.parametrize('faces', [1, 10])
def test_compare_resamples_paired_images(faces):
    index = np.arange(400)
    baseline, better = finds(index < 200, faces), finds(index < 240, faces)
    gained, same = compare_results(baseline, [better, baseline])
    # A binomial share of 0.1; unpaired draws would give over twice the width.
    margin = 1.96 * (0.1 * 0.9 / 400) ** 0.5
    assert gained['hard'] == pytest.approx(
        (0.1, 0.1 - margin, 0.1 + margin), abs=0.004
    )
    assert same['hard'] == (0, 0, 0)
    assert list(gained) == ['medium', 'hard']


def test_compare_returns_no_interval_for_few_images():
    [gain] = compare_results(finds([True, False]), [finds([True, True])])
    assert gain['hard'] == (0.5, None, None)


def test_compare_rejects_different_images():
    with pytest.raises(ValueError, match='same images'):
        compare_results(finds([True]), [finds([True, True])])


@pytest.mark.parametrize(
    ('values', 'verdict', 'interval'),
    [
        ((0.005, 0.001, 0.009), 'better', '+0.10 to +0.90'),
        ((-0.02, -0.03, -0.01), 'worse', '-3.00 to -1.00'),
        ((0.005, 0, 0.01), 'within noise', '+0.00 to +1.00'),
        ((0.5,), 'too few images', ''),
    ],
)
def test_difference_verdict_follows_interval(values, verdict, interval):
    difference = Difference(*values)
    assert (difference.verdict, difference.interval) == (verdict, interval)
