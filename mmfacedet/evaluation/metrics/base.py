"""The base class of the metrics: sample collection and result logging."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import get_image_key
from mmfacedet.structures.detections import Detections


# Not a NamedTuple: mmengine gathers those as plain tuples.
@dataclass
class Prediction:
    """One image's detections, and the test settings that gave them."""

    path: str
    detections: Detections
    protocol: str


def to_box_array(boxes: Any) -> np.ndarray:
    """Copy a tensor or an mmdet box object to (n, 4) float32 corners."""
    return _copy_to_array(get_box_tensor(boxes)).reshape(-1, 4)


def _copy_to_array(values: torch.Tensor) -> np.ndarray:
    return values.detach().to('cpu', torch.float32, copy=True).numpy()


def read_prediction(sample: Mapping[str, Any]) -> Prediction:
    """Take the detections, in original pixels, from an mmdet sample."""
    path, instances = str(sample['img_path']), sample['pred_instances']
    detections = Detections(
        to_box_array(instances['bboxes']), _copy_to_array(instances['scores'])
    )
    arrays = detections.boxes, detections.scores
    if not all(np.isfinite(values).all() for values in arrays):
        raise FloatingPointError(
            f'The detections for {path} hold NaN or infinity: the weights '
            'have diverged, or the model overflows in half precision.'
        )
    return Prediction(path, detections, sample.get('test_protocol', 'unknown'))


def index_by_image(
    predictions: Iterable[Prediction], depth: int
) -> dict[str, Detections]:
    """Key detections by the last ``depth`` parts of their image's path."""
    detections = {}
    for prediction in predictions:
        name = get_image_key(prediction.path, depth)
        if name in detections:
            raise InputError(f'The data set holds {name} twice.')
        detections[name] = prediction.detections
    return detections


def log_result(result: object, predictions: Iterable[Prediction]) -> None:
    """Log scores on one line with the test settings, on which they depend."""
    protocols = ' / '.join(sorted({p.protocol for p in predictions}))
    print_log(f'{result}; test protocol: {protocols}', logger='current')


class FaceMetric(BaseMetric):
    """Collects one ``Prediction`` an image for ``compute_metrics``."""

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results.extend(map(self.read_sample, data_samples))

    def read_sample(self, sample: Mapping[str, Any]) -> Prediction:
        """Keep what the metric needs of a sample."""
        return read_prediction(sample)
