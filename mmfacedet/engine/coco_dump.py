"""Writes detections as COCO's result JSON, for MMYOLO's ``--json-prefix``."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric

from mmfacedet.evaluation.metrics.base import read_prediction
from mmfacedet.formats.blocks import xyxy_to_xywh


class CocoDump(BaseMetric):
    """Writes ``<prefix>.bbox.json``; ids are data set indices."""

    default_prefix = 'dump'

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self.path = Path(f'{prefix}.bbox.json').expanduser()
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results += [
            (sample['img_id'], read_prediction(sample))
            for sample in data_samples
        ]

    def compute_metrics(self, results: list) -> dict:
        rows = [
            dict(
                image_id=image_id,
                file_name=prediction.path,
                category_id=0,
                bbox=box,
                score=score,
            )
            for image_id, prediction in results
            for box, score in zip(
                xyxy_to_xywh(prediction.detections.boxes).tolist(),
                prediction.detections.scores.tolist(),
                strict=True,
            )
        ]
        self.path.write_text(json.dumps(rows), 'utf-8')
        return {}
