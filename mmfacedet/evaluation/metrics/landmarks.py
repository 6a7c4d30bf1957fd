"""The landmarks' normalised mean error on any data set that has them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from mmyolo.registry import METRICS

from mmfacedet.errors import InputError
from mmfacedet.evaluation.landmarks import (
    LandmarkResult,
    compute_face_errors,
    match_landmarks,
)
from mmfacedet.evaluation.metrics.base import (
    FaceMetric,
    Prediction,
    log_result,
    to_box_array,
)


@dataclass
class ScoredPrediction(Prediction):
    """A prediction with the errors of its image's faces."""

    errors: np.ndarray


@METRICS.register_module()
class LandmarkMetric(FaceMetric):
    """Gives ``landmarks/nme`` and ``landmarks/found``.

    Each true face is scored by the detection that overlaps it most.

    Args:
        collect_device: Where ranks gather results, ``cpu`` or ``gpu``.
        prefix: Replaces ``landmarks`` in the keys.
    """

    default_prefix = 'landmarks'

    def read_sample(self, sample: Mapping[str, Any]) -> ScoredPrediction:
        prediction = super().read_sample(sample)
        gt_instances, pred_instances = (
            sample.get('gt_instances', {}),
            sample['pred_instances'],
        )
        if (
            'keypoints' not in gt_instances
            or 'keypoints' not in pred_instances
        ):
            raise InputError(
                f'{prediction.path} comes without true or predicted '
                'landmarks. LandmarkMetric needs a data set with '
                'landmark_file, a pipeline that ends in PackFaces, and a head '
                'with landmarks.'
            )
        boxes = to_box_array(gt_instances['bboxes'])
        predicted = match_landmarks(
            boxes,
            prediction.detections.boxes,
            pred_instances['keypoints'].numpy(force=True),
        )
        errors = compute_face_errors(
            boxes, gt_instances['keypoints'].numpy(force=True), predicted
        )
        return ScoredPrediction(
            prediction.path, prediction.detections, prediction.protocol, errors
        )

    def compute_metrics(
        self, results: list[ScoredPrediction]
    ) -> dict[str, float]:
        errors = np.concatenate([result.errors for result in results])
        if not len(errors):
            raise InputError('No face of the data set has landmarks.')
        scores = LandmarkResult.from_errors(errors)
        log_result(scores, results)
        return scores._asdict()
