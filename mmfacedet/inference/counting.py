"""Face counts over time that single noisy frames do not affect."""

import itertools
import math
from collections.abc import Iterable
from statistics import median_high
from typing import NamedTuple


class CountRow(NamedTuple):
    """A face count, with a frame's index from 0 and its time in seconds."""

    frame: int
    time: float
    face_count: int


def compute_steady_counts(frames: Iterable[CountRow]) -> list[CountRow]:
    """Return each second's first frame, with that second's median count.

    The last second may be incomplete, so it borrows frames from the previous
    second until it has as many.
    """
    rows: list[CountRow] = []
    counts: list[int] = []
    previous_counts = counts
    for _, group in itertools.groupby(frames, lambda x: math.floor(x.time)):
        second = list(group)
        previous_counts, counts = counts, [x.face_count for x in second]
        rows.append(second[0]._replace(face_count=median_high(counts)))
    if len(counts) < len(previous_counts):
        window = previous_counts[len(counts) :] + counts
        rows[-1] = rows[-1]._replace(face_count=median_high(window))
    return rows
