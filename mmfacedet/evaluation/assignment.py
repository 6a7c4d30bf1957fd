"""Minimum-cost bipartite matching on a sparse graph.

This is the Hungarian method with Dijkstra's search. It adds one row at a
time and visits only the edges near that row, so one run gives FDDB the best
matching at every score threshold, and the tracker stays fast in a crowd.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

UNMATCHED = -1


class _Matching:
    """The cheapest matching of the rows so far.

    Attributes:
        row_by_column: The row of each matched column. The negative column
            ``-1 - row`` stands for no match.
    """

    def __init__(self, max_cost: float) -> None:
        self.row_by_column: dict[int, int] = {}
        self._max_cost = max_cost
        self._edges: dict[int, dict[int, float]] = {}
        # The dual variables, which keep the search's steps non-negative.
        self._potentials: dict[int, float] = defaultdict(float)

    def add_row(self, new_row: int, costs: dict[int, float]) -> bool:
        """Take each permitted column's cost; tell whether the row matched."""
        edges, potentials = self._edges, self._potentials
        if all(c - potentials[k] >= self._max_cost for k, c in costs.items()):
            return False
        edges[new_row] = {**costs, -1 - new_row: self._max_cost}
        distances: dict[int, float] = {}
        # The column that a row leaves to take each column.
        predecessors: dict[int, int] = {}
        heap: list[tuple[float, int, int]] = []
        row, offset, predecessor = new_row, 0.0, UNMATCHED
        while True:
            for column, cost in edges[row].items():
                if column not in distances:
                    distance = offset + cost - potentials[column]
                    heapq.heappush(heap, (distance, column, predecessor))
            distance, column, predecessor = heapq.heappop(heap)
            while column in distances:
                distance, column, predecessor = heapq.heappop(heap)
            distances[column], predecessors[column] = distance, predecessor
            if column not in self.row_by_column:
                break
            row, predecessor = self.row_by_column[column], column
            offset = distance - edges[row][column] + potentials[column]
        for visited, visited_distance in distances.items():
            potentials[visited] += visited_distance - distance
        while (previous := predecessors[column]) != UNMATCHED:
            self.row_by_column[column] = self.row_by_column[previous]
            column = previous
        self.row_by_column[column] = new_row
        return column >= 0


def solve_assignment(
    rows: np.ndarray, columns: np.ndarray, costs: np.ndarray, max_cost: float
) -> dict[int, int]:
    """Match rows to columns at the least total cost.

    Args:
        rows, columns, costs: (n,) each: the permitted pairs, with indices
            from 0, and their costs.
        max_cost: The cost of a row that stays unmatched.

    Returns:
        The column of each matched row.
    """
    matching = _Matching(max_cost)
    for row, row_costs in _group_by_row(rows, columns, costs).items():
        matching.add_row(row, row_costs)
    pairs = matching.row_by_column.items()
    return {row: column for column, row in pairs if column >= 0}


def iterate_matchings(weights: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Match rows to columns one to one, for the highest total weight.

    Args:
        weights: (n, m) floats of at least 0.

    Yields:
        Each row whose addition raises the total, and the best matching of
        the rows up to it: the row of each column, or ``UNMATCHED``.
    """
    matching, columns = _Matching(max_cost=0), range(weights.shape[1])
    pairs = weights.nonzero()
    for row, costs in _group_by_row(
        pairs[0], pairs[1], -weights[pairs]
    ).items():
        if matching.add_row(row, costs):
            rows = matching.row_by_column
            yield row, [rows.get(column, UNMATCHED) for column in columns]


def _group_by_row(
    rows: np.ndarray, columns: np.ndarray, costs: np.ndarray
) -> dict[int, dict[int, float]]:
    edges: dict[int, dict[int, float]] = defaultdict(dict)
    for row, column, cost in zip(
        rows.tolist(), columns.tolist(), costs.tolist(), strict=True
    ):
        edges[row][column] = cost
    return edges
