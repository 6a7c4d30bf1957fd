import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from mmfacedet.evaluation.assignment import (
    UNMATCHED,
    iterate_matchings,
    solve_assignment,
)


def test_iterate_matchings_moves_and_then_unmatches_earlier_row():
    weights = np.array([[0.6, 0.5], [0, 0], [0.9, 0], [0.9, 0], [0, 0.7]])
    assert list(iterate_matchings(weights)) == [
        (0, [0, UNMATCHED]),
        (2, [2, 0]),
        (4, [2, 4]),
    ]


@pytest.mark.parametrize('shape', [(0, 0), (0, 3), (3, 0), (2, 2)])
def test_iterate_matchings_yields_nothing_without_weights(shape):
    assert list(iterate_matchings(np.zeros(shape))) == []


@pytest.mark.parametrize('decimals', [1, 15], ids=['ties', 'distinct'])
def test_iterate_matchings_agrees_with_scipy_on_every_prefix(decimals):
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = rng.integers(1, 12, 2)
        weights = rng.random(shape).round(decimals)
        weights *= rng.random(shape) < rng.random()
        matchings = dict(iterate_matchings(weights))
        matched_rows = []
        for index in range(len(weights)):
            matched_rows = matchings.get(index, matched_rows)
            pairs = [
                (row, column)
                for column, row in enumerate(matched_rows)
                if row != UNMATCHED
            ]
            prefix = weights[: index + 1]
            expected = prefix[linear_sum_assignment(prefix, maximize=True)]
            assert len(dict(pairs)) == len(pairs)
            assert sum(prefix[pair] for pair in pairs) == pytest.approx(
                expected.sum(), abs=1e-12
            )


def test_solve_assignment_prefers_the_total_to_the_cheapest_pair():
    rows, columns, costs = np.array([[0, 0, 1], [0, 1, 0], [1, 2, 3]])
    assert solve_assignment(rows, columns, costs, 10) == {0: 1, 1: 0}
    assert solve_assignment(rows, columns, costs, 3.5) == {0: 0}


def test_solve_assignment_equals_exhaustive_search():
    rng = np.random.default_rng(0)
    choices = np.array(list(itertools.permutations(range(8), 4)))
    for _ in range(100):
        is_edge = rng.random((4, 4)) < rng.random()
        costs = np.where(is_edge, rng.uniform(-1, 2, (4, 4)), np.inf)
        padded = np.hstack((costs, np.ones((4, 4))))
        matches = solve_assignment(*np.nonzero(is_edge), costs[is_edge], 1)
        assert len(set(matches.values())) == len(matches)
        actual = sum(padded[row, matches.get(row, -1)] for row in range(4))
        assert actual == pytest.approx(padded[range(4), choices].sum(1).min())
