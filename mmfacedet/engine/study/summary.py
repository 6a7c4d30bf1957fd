"""Summarises each config's scores over its seeds."""

import statistics
from collections.abc import Sequence
from typing import Any

Scores = dict[str, float]


def summarise_scores(
    runs: Sequence[Scores], baseline_runs: Sequence[Scores]
) -> dict[str, dict[str, Any]]:
    """Return each metric's statistics; None where there are too few runs.

    Returns:
        By metric: ``values``, ``mean``, the sample standard deviation ``std``,
        the ``difference`` from the baseline's mean, and ``exceeds_spread``:
        whether that is larger than the sum of both standard deviations.
    """
    summary = {}
    for metric in runs[0] if runs else ():
        values = [run[metric] for run in runs if metric in run]
        baseline = [run[metric] for run in baseline_runs if metric in run]
        mean, std = statistics.fmean(values), _compute_std(values)
        baseline_std = _compute_std(baseline)
        difference = exceeds_spread = None
        if baseline:
            difference = mean - statistics.fmean(baseline)
            if std is not None and baseline_std is not None:
                exceeds_spread = abs(difference) > std + baseline_std
        summary[metric] = dict(
            values=values,
            mean=mean,
            std=std,
            difference=difference,
            exceeds_spread=exceeds_spread,
        )
    return summary


def _compute_std(values: Sequence[float]) -> float | None:
    return statistics.stdev(values) if len(values) > 1 else None
