"""Tells a difference between detectors from sampling noise.

Whole images are drawn, since the faces of one image are found or missed
together. Every detector is scored on the same draws, so what is hard for all
of them cancels. The interval is the percentile one.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mmfacedet.evaluation.matches import Matches

RESAMPLES = 2000
CONFIDENCE = 0.95
#: With fewer images the interval comes out too narrow, so none is given.
MIN_IMAGES = 30
# Draws scored at once; bounds the memory that their curves take.
_BATCH_SIZE = 500


class Result(Protocol):
    """The interface of both benchmarks' results."""

    @property
    def matches(self) -> Matches: ...

    @property
    def metrics(self) -> Mapping[str, float | None]: ...

    def compute_weighted_metrics(
        self, weights: np.ndarray
    ) -> Mapping[str, np.ndarray]: ...


class Difference(NamedTuple):
    """A figure minus the baseline's, and its interval, as fractions."""

    difference: float
    low: float | None = None
    high: float | None = None

    @property
    def points(self) -> str:
        """The difference as text, in percentage points."""
        return f'{100 * self.difference:+.2f}'

    @property
    def interval(self) -> str:
        """The interval as text, in percentage points; empty without one."""
        if self.low is None or self.high is None:
            return ''
        return f'{100 * self.low:+.2f} to {100 * self.high:+.2f}'

    @property
    def verdict(self) -> str:
        if self.low is None or self.high is None:
            return 'too few images'
        if self.low > 0:
            return 'better'
        return 'worse' if self.high < 0 else 'within noise'


def compare_results(
    baseline: Result, others: Sequence[Result], seed: int = 0
) -> list[dict[str, Difference]]:
    """Compare each result's figures with the baseline's on the same images."""
    names = baseline.matches.names
    if any(other.matches.names != names for other in others):
        raise ValueError('paired results must cover the same images')
    if not others:
        return []
    base, *resampled_metrics = _resample_metrics(
        [baseline, *others], len(names), seed
    )
    tails = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    comparisons = []
    for other, resampled in zip(others, resampled_metrics, strict=True):
        differences = {}
        for key, before in baseline.metrics.items():
            after = other.metrics[key]
            if before is None or after is None:
                continue
            interval = np.empty(0)
            if len(names) >= MIN_IMAGES:
                interval = np.nanquantile(resampled[key] - base[key], tails)
            differences[key] = Difference(
                after - before, *map(float, interval)
            )
        comparisons.append(differences)
    return comparisons


def _resample_metrics(
    results: Sequence[Result], images: int, seed: int
) -> list[dict[str, np.ndarray]]:
    """Give each result's figures on the same ``RESAMPLES`` draws."""
    rng = np.random.default_rng(seed)
    batches = []
    for _ in range(RESAMPLES // _BATCH_SIZE):
        sample_indices = rng.integers(images, size=(_BATCH_SIZE, images))
        weights = np.stack(
            [np.bincount(p, minlength=images) for p in sample_indices]
        )
        batches.append(
            [result.compute_weighted_metrics(weights) for result in results]
        )
    return [
        {
            key: np.concatenate([part[key] for part in parts])
            for key in parts[0]
        }
        for parts in zip(*batches, strict=True)
    ]
