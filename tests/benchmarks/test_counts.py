import numpy as np
import pytest

from benchmarks.counts import measure_count_error


def test_measure_count_error_matches_hand_computed_values():
    scores = [np.array([0.9, 0.5, 0.5, 0.1]), np.array([0.8])]
    expected = dict(
        threshold=0.5,
        absolute_error=2,
        relative_error=0.625,
        relative_bias=-0.125,
    )
    assert measure_count_error(scores, [2, 4], 0.5) == pytest.approx(expected)
