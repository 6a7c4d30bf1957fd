"""The report's numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mmfacedet.evaluation.bootstrap import Difference, compare_results
from mmfacedet.evaluation.thresholds import Thresholds, find_best_thresholds
from mmfacedet.formats.published_curves import PublishedCurve
from mmfacedet.report.benchmarks import Benchmark
from mmfacedet.report.published import compute_published_score


class Breakdown(NamedTuple):
    """The recall of s result sets in the g groups that have faces.

    Attributes:
        faces: (g,) counts.
        recall: (s, g) at each set's threshold of highest F1.
        ceiling: (s, g) with all detections, however low their scores.
    """

    labels: list[str]
    faces: np.ndarray
    recall: np.ndarray
    ceiling: np.ndarray

    def sort_by_recall(self) -> 'Breakdown':
        """Order the groups by the first set's recall."""
        order = np.argsort(self.recall[0], kind='stable')
        return Breakdown(
            [self.labels[index] for index in order],
            self.faces[order],
            self.recall[:, order],
            self.ceiling[:, order],
        )


class BenchmarkMetrics(NamedTuple):
    """One benchmark's numbers; lists follow the order of its result sets.

    Attributes:
        differences: From the first set, whose own entry is empty.
        attributes: The breakdowns with a few groups each, size among them.
        published: Other methods' curves on the same benchmark.
    """

    benchmark: Benchmark
    target_recall: float
    thresholds: list[Thresholds]
    differences: list[dict[str, Difference]]
    attributes: dict[str, Breakdown]
    events: Breakdown | None
    published: Sequence[PublishedCurve] = ()

    def to_json(self) -> dict[str, Any]:
        first = self.benchmark.results[0]
        return {
            'images': first.images,
            'partial': self.benchmark.is_partial,
            'notes': self.benchmark.notes,
            'results': [
                self._describe_result(i) for i in range(len(self.thresholds))
            ],
            'published': [
                {
                    'name': curve.name,
                    'metric': curve.metric,
                    'score': compute_published_score(curve),
                }
                for curve in self.published
            ],
        }

    def _describe_result(self, index: int) -> dict[str, Any]:
        breakdowns = dict(self.attributes)
        if self.events:
            breakdowns['event'] = self.events
        record = self.benchmark.records[index]
        return {
            'name': self.benchmark.sources[index].name,
            'model': record and record.model,
            'protocol': record and record.protocol,
            **self.benchmark.results[index].metrics,
            'differences': {
                key: {**difference._asdict(), 'verdict': difference.verdict}
                for key, difference in self.differences[index].items()
            },
            'thresholds': {
                purpose: point and point._asdict()
                for purpose, point in self.thresholds[index]._asdict().items()
            },
            'recall_by': {
                key: {
                    label: {
                        'faces': int(part.faces[group]),
                        'recall': float(part.recall[index, group]),
                        'ceiling': float(part.ceiling[index, group]),
                    }
                    for group, label in enumerate(part.labels)
                }
                for key, part in breakdowns.items()
            },
        }


def analyse_benchmark(
    benchmark: Benchmark,
    target_recall: float,
    published: Sequence[PublishedCurve] = (),
) -> BenchmarkMetrics:
    """Choose thresholds, break recall down, and compare with the first set."""
    tables = [result.matches for result in benchmark.results]
    thresholds = [
        find_best_thresholds(table, target_recall) for table in tables
    ]
    detected_masks = [
        table.judge(best.f1.threshold)[0]
        for table, best in zip(tables, thresholds, strict=True)
    ]
    ever = [table.judge(-np.inf)[0] for table in tables]

    breakdowns = {}
    for key, grouping in benchmark.groupings.items():
        faces = grouping.count_per_group(tables[0].counted)
        used = np.flatnonzero(faces)
        if len(used):
            recall, ceiling = (
                np.stack(
                    [
                        grouping.count_per_group(f)[used] / faces[used]
                        for f in flags
                    ]
                )
                for flags in (detected_masks, ever)
            )
            labels = [grouping.labels[index] for index in used]
            breakdowns[key] = Breakdown(labels, faces[used], recall, ceiling)
    events = breakdowns.pop('event', None)

    baseline, *others = benchmark.results
    return BenchmarkMetrics(
        benchmark,
        target_recall,
        thresholds,
        [{}, *compare_results(baseline, others)],
        breakdowns,
        events and events.sort_by_recall(),
        published,
    )
