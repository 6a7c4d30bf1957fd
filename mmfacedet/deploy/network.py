"""A detector as one function from pixels to boxes, for any back end."""

from collections.abc import Callable

import torch
from mmyolo.models import YOLODetector
from mmyolo.models.task_modules.coders import (
    DistancePointBBoxCoder,
    YOLOv5BBoxCoder,
)
from torch import Tensor, nn

from mmfacedet.config.overrides import INFERENCE_DEFAULT_KEYS
from mmfacedet.deploy.decoding import (
    decode_anchors,
    decode_classes,
    decode_points,
)
from mmfacedet.errors import InputError
from mmfacedet.models.classes import get_class_logit_scale, get_class_names
from mmfacedet.structures.landmarks import LANDMARKS

_DECODERS: dict[type, Callable[..., Tensor]] = {
    DistancePointBBoxCoder: decode_points,
    YOLOv5BBoxCoder: decode_anchors,
}


class FaceNetwork(nn.Module):
    """Normalises, runs a detector and decodes every prior, without NMS.

    It takes (b, h, w, 3) uint8 BGR and returns float32 ``boxes`` (b, n, 4) as
    corners in input pixels, ``scores`` (b, n) and, if the head has them,
    ``landmarks`` (b, n, 5, 2). With several classes, a score is the best one.
    Named classes add a last output, ``class_probabilities`` (b, n, classes).

    Attributes:
        output_names: The names above, for the outputs that this model has.
        class_names: ``model.test_cfg.class_names``, if any.
        inference_defaults: The default thresholds of ``detect`` and ``blur``
            that ``model.test_cfg.inference_defaults`` states, if any.
    """

    def __init__(self, detector: YOLODetector) -> None:
        super().__init__()
        head = getattr(detector, 'bbox_head', detector)
        coder = type(getattr(head, 'bbox_coder', None))
        if coder not in _DECODERS:
            raise InputError(
                f'{type(head).__name__} is not a YOLOv5 or YOLOv8 head'
            )
        self.detector = detector
        self.decode = _DECODERS[coder]
        self.nms_iou = float(detector.test_cfg['nms']['iou_threshold'])
        self.inference_defaults = _read_inference_defaults(detector.test_cfg)
        self.has_landmarks = getattr(head.head_module, 'landmarks', False)
        self.class_names = get_class_names(head)
        self.output_names = ['boxes', 'scores']
        self.output_names += ['landmarks'] * self.has_landmarks
        self.output_names += ['class_probabilities'] * bool(self.class_names)
        preprocessor = detector.data_preprocessor
        self.takes_rgb = preprocessor._channel_conversion
        self.mean = getattr(preprocessor, 'mean', torch.zeros(3, 1, 1))
        self.std = getattr(preprocessor, 'std', torch.ones(3, 1, 1))

    def normalise(self, images: Tensor) -> Tensor:
        pixels = images.permute(0, 3, 1, 2)
        if self.takes_rgb:
            pixels = pixels[:, [2, 1, 0]]
        mean, std = (
            value.to(pixels.device) for value in (self.mean, self.std)
        )
        return (pixels.float() - mean) / std

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        head = self.detector.bbox_head
        maps = head(self.detector.extract_feat(self.normalise(images)))
        levels = [
            self.decode(head.prior_generator, level, *outputs)
            for level, outputs in enumerate(zip(*maps, strict=True))
        ]
        rows = torch.cat(levels, 2)
        results = [rows[:, :4].transpose(1, 2), rows[:, 4]]
        if self.has_landmarks:
            points = rows[:, 5:].transpose(1, 2)
            results.append(points.reshape(rows.shape[0], -1, LANDMARKS, 2))
        if self.class_names:
            count, scale = len(self.class_names), get_class_logit_scale(head)
            results.append(decode_classes(maps[0], count, scale))
        return tuple(results)


def _read_inference_defaults(test_cfg: dict) -> dict[str, float]:
    defaults = test_cfg.get('inference_defaults') or {}
    for name, value in defaults.items():
        is_valid = isinstance(value, (int, float)) and 0 < value <= 1
        if name not in INFERENCE_DEFAULT_KEYS or not is_valid:
            raise InputError(
                'model.test_cfg.inference_defaults takes '
                f'{" and ".join(INFERENCE_DEFAULT_KEYS)}, above 0 and at most '
                f'1, not {name}={value!r}'
            )
    return dict(defaults)
