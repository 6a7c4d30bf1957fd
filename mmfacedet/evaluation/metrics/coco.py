"""Precision, recall, AP50 and AP50:95 on any annotated face data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
from mmyolo.registry import METRICS

from mmfacedet.errors import InputError
from mmfacedet.evaluation.coco import evaluate_coco
from mmfacedet.evaluation.metrics.base import (
    FaceMetric,
    Prediction,
    log_result,
    to_box_array,
)
from mmfacedet.structures.records import ImageRecord


@dataclass
class AnnotatedPrediction(Prediction):
    """A prediction with its image's faces.

    Attributes:
        gt_labels: The class of each face that is not ignored, if the data
            set has several classes.
    """

    ground_truth: ImageRecord
    gt_labels: np.ndarray | None = None


@METRICS.register_module()
class FaceCocoMetric(FaceMetric):
    """Gives the fields of ``CocoResult`` as ``coco/ap50`` and so on.

    The faces are the samples' ``gt_instances`` and ``ignored_instances``. They
    must be in original pixels, so the pipeline loads them after it resizes.

    These scores ignore the class. A data set of several classes adds
    ``ap50/NAME`` and ``ap50_95/NAME`` for each class that has faces, and their
    means ``class_ap50`` and ``class_ap50_95``.

    Args:
        collect_device: Where ranks gather results, ``cpu`` or ``gpu``.
        prefix: Replaces ``coco`` in the keys.
    """

    default_prefix = 'coco'

    def read_sample(self, sample: Mapping[str, Any]) -> AnnotatedPrediction:
        prediction = super().read_sample(sample)
        if 'bboxes' not in sample.get('gt_instances', ()):
            raise InputError(
                f'{prediction.path} comes without annotations. FaceCocoMetric '
                'needs a test pipeline that loads them.'
            )
        boxes = to_box_array(sample['gt_instances']['bboxes'])
        valid_face_count = len(boxes)
        if 'bboxes' in sample.get('ignored_instances', ()):
            ignored = to_box_array(sample['ignored_instances']['bboxes'])
            boxes = np.concatenate([boxes, ignored])
        ground_truth = ImageRecord(
            prediction.path, boxes, np.arange(len(boxes)) >= valid_face_count
        )
        detections, gt_labels = prediction.detections, None
        if len(self._get_class_names()) > 1:
            labels, gt_labels = (
                sample[key]['labels'].numpy(force=True)
                for key in ('pred_instances', 'gt_instances')
            )
            detections = replace(detections, labels=labels)
        return AnnotatedPrediction(
            prediction.path,
            detections,
            prediction.protocol,
            ground_truth,
            gt_labels,
        )

    def compute_metrics(
        self, results: list[AnnotatedPrediction]
    ) -> dict[str, float]:
        # COCO breaks ties between images by their order.
        results = sorted(results, key=lambda result: result.path)
        scores = evaluate_coco(
            [result.detections for result in results],
            [result.ground_truth for result in results],
        )
        log_result(scores, results)
        return scores._asdict() | self._evaluate_classes(results)

    def _get_class_names(self) -> Sequence[str]:
        return (self.dataset_meta or {}).get('classes', ())

    def _evaluate_classes(
        self, results: list[AnnotatedPrediction]
    ) -> dict[str, float]:
        if results[0].gt_labels is None:
            return {}
        scores = {}
        for label, name in enumerate(self._get_class_names()):
            records = [_select_class(result, label) for result in results]
            if not all(record.ignored.all() for record in records):
                parts = (result.detections for result in results)
                scores[name] = evaluate_coco(
                    [part[part.labels == label] for part in parts], records
                )
        metrics: dict[str, float] = {}
        for key in 'ap50', 'ap50_95':
            values = {f'{key}/{n}': getattr(s, key) for n, s in scores.items()}
            metrics |= {f'class_{key}': fmean(values.values()), **values}
        return metrics


def _select_class(result: AnnotatedPrediction, label: int) -> ImageRecord:
    """Return an image's faces of one class, and all its ignored faces."""
    annotations = result.ground_truth
    kept = annotations.ignored.copy()
    kept[~annotations.ignored] = result.gt_labels == label
    return ImageRecord(
        annotations.name, annotations.boxes[kept], annotations.ignored[kept]
    )
