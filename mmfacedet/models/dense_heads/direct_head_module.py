"""The cheapest layers for ``FaceAnchorFreeHead``: one convolution a level."""

import math
from collections.abc import Sequence

import torch
from mmengine.model import BaseModule
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.structures.landmarks import LANDMARKS

# Keeps a box's area finite in float32 whatever the weights.
MAX_LOG_SIZE = 8.0


def compute_centred_distances(raw: Tensor, dim: int) -> Tensor:
    """Decode to float32 distances to the left, top, right and bottom sides.

    ``raw`` holds, along ``dim``, the x and y offsets of a box's centre and
    the logarithms of its half width and height. All lengths are in strides.
    """
    offsets, logs = raw.float().chunk(2, dim)
    halves = logs.clamp(max=MAX_LOG_SIZE).exp()
    return torch.cat((halves - offsets, halves + offsets), dim)


@MODELS.register_module()
class FaceDirectHeadModule(BaseModule):
    """Predicts scores, boxes and landmarks with one 1x1 convolution.

    Boxes are a centre and a size, as in YOLOX, and not distributions. So no
    face is too large for a level, and a point may lie outside a tiny face.
    The outputs are those of :class:`FaceAnchorFreeHeadModule`, but that the
    third one in training is (batch, h x w, 4) for
    :func:`compute_centred_distances`.

    Args:
        num_classes: The number of scores a point.
        in_channels: The width of each level.
        featmap_strides: The stride of each level.
        landmarks: Also predict five landmarks.
    """

    reg_max = None

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int],
        featmap_strides: Sequence[int],
        landmarks: bool = False,
    ) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.featmap_strides = featmap_strides
        self.landmarks = landmarks
        self.widths = [num_classes, 4] + [2 * LANDMARKS] * landmarks
        self.preds = nn.ModuleList(
            nn.Conv2d(channels, sum(self.widths), 1)
            for channels in in_channels
        )

    def init_weights(self) -> None:
        """Start from boxes three strides wide, and YOLOv8's rare faces."""
        super().init_weights()
        for pred, stride in zip(self.preds, self.featmap_strides, strict=True):
            assert isinstance(pred, nn.Conv2d) and pred.bias is not None
            nn.init.normal_(pred.weight, std=0.01)
            scores, box, *_ = pred.bias.data.zero_().split(self.widths)
            scores.fill_(math.log(5 / self.num_classes * (stride / 640) ** 2))
            box[2:] = math.log(1.5)

    def forward(self, x: Sequence[Tensor]) -> tuple[list[Tensor], ...]:
        levels = []
        for level, pred in zip(x, self.preds, strict=True):
            scores, raw, *landmarks = pred(level).split(self.widths, 1)
            if self.training:
                by_point = raw.permute(0, 2, 3, 1).flatten(1, 2)
                boxes = [compute_centred_distances(raw.detach(), 1), by_point]
            else:
                boxes = [compute_centred_distances(raw, 1)]
            levels.append((scores, *boxes, *landmarks))
        return tuple(map(list, zip(*levels, strict=True)))
