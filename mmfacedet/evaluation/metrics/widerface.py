"""WIDER FACE's easy, medium and hard AP during validation and testing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.logging import print_log
from mmyolo.registry import METRICS

from mmfacedet.errors import InputError
from mmfacedet.evaluation.coco import evaluate_coco
from mmfacedet.evaluation.coverage import validate_image_names
from mmfacedet.evaluation.metrics.base import (
    FaceMetric,
    Prediction,
    index_by_image,
    log_result,
)
from mmfacedet.evaluation.widerface import WiderFaceResult, evaluate_widerface
from mmfacedet.formats.blocks import get_image_key
from mmfacedet.formats.widerface_submission import (
    list_replaceable_files,
    write_submission,
)
from mmfacedet.formats.widerface_truth import (
    ImageGroundTruth,
    read_ground_truth,
)
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord


@METRICS.register_module()
class WiderFaceMetric(FaceMetric):
    """Gives ``widerface/easy``, ``medium`` and ``hard`` as fractions.

    A subset of the images is scored on its own and logged as partial. Errors
    in the directories are raised here, before any training is spent.

    Args:
        gt_dir: The data root, ``eval_tools`` or ``ground_truth``.
        submission_dir: Where to write the official submission directories.
        format_only: Only write them. For the test split, which has no public
            ground truth; ``gt_dir`` is then not read.
        collect_device: Where ranks gather results, ``cpu`` or ``gpu``.
        prefix: Replaces ``widerface`` in the keys.
        with_coco: Also give ``precision``, ``recall``, ``ap50`` and
            ``ap50_95`` as ``FaceCocoMetric`` does, over all annotated faces.

    Attributes:
        result: The last evaluation with its curves, on the first rank.
    """

    default_prefix = 'widerface'

    def __init__(
        self,
        gt_dir: str | Path | None = None,
        submission_dir: str | Path | None = None,
        format_only: bool = False,
        collect_device: str = 'cpu',
        prefix: str | None = None,
        with_coco: bool = False,
    ) -> None:
        super().__init__(collect_device, prefix)
        self.submission_dir = submission_dir
        self.with_coco = with_coco
        self.truth: dict[str, ImageGroundTruth] | None = None
        self.result: WiderFaceResult | None = None
        if submission_dir is not None:
            list_replaceable_files(submission_dir)
        elif format_only:
            raise InputError('format_only needs a submission_dir to write to.')
        if not format_only:
            if gt_dir is None:
                raise InputError('WiderFaceMetric needs gt_dir to score.')
            self.truth = read_ground_truth(gt_dir)

    def read_sample(self, sample: Mapping[str, Any]) -> Prediction:
        prediction = super().read_sample(sample)
        if self.truth is not None:
            validate_image_names(
                [get_image_key(prediction.path, 2)], self.truth
            )
        return prediction

    def compute_metrics(self, results: list[Prediction]) -> dict[str, float]:
        detections = index_by_image(results, 2)
        if self.submission_dir is not None:
            write_submission(self.submission_dir, detections)
            print_log(
                f'Wrote {len(detections):,} files to {self.submission_dir}',
                logger='current',
            )
        if self.truth is None:
            return {}
        self.result = evaluate_widerface(detections, self.truth)
        log_result(self.result, results)
        if not self.with_coco:
            return self.result.aps
        return self.result.aps | _compute_coco_scores(detections, self.truth)


def _compute_coco_scores(
    detections: Mapping[str, Detections],
    annotations: Mapping[str, ImageGroundTruth],
) -> dict[str, float]:
    """Score against every box that has an area, whatever its subset."""
    names = sorted(detections)
    records = []
    for name in names:
        boxes = annotations[name].boxes
        empty_mask = (boxes[:, 2:] - boxes[:, :2]).min(1) <= 0
        records.append(ImageRecord(name, boxes, empty_mask))
    if all(record.ignored.all() for record in records):
        return {}
    result = evaluate_coco([detections[name] for name in names], records)
    print_log(f'All faces: {result}', logger='current')
    scores = result._asdict()
    del scores['score_threshold']
    return scores
