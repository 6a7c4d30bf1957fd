"""YOLOv8's layers for ``FaceAnchorFreeHead``: each side is a distribution."""

from collections.abc import Sequence
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmyolo.models.dense_heads import YOLOv8HeadModule
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.structures.landmarks import LANDMARKS


def compute_expected_distances(logits: Tensor, bins: Tensor) -> Tensor:
    """Turn (..., 4, bins) logits into (..., 4) float32 lengths in strides."""
    with torch.autocast(logits.device.type, enabled=False):
        return logits.softmax(-1, dtype=torch.float32) @ bins.float()


@MODELS.register_module()
class FaceAnchorFreeHeadModule(YOLOv8HeadModule):
    """MMYOLO's layers and outputs, with distances in float32.

    In training the distances carry no gradient: they only serve to assign,
    and :class:`FaceAnchorFreeHead` decodes the positives again.

    Args:
        landmarks: Add a last output, (batch, 10, h, w): the x and y offset of
            each landmark from the point, in strides.
        **settings: As for ``YOLOv8HeadModule``.
    """

    def __init__(self, landmarks: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self.landmarks = landmarks
        if landmarks:
            layer = dict(norm_cfg=self.norm_cfg, act_cfg=self.act_cfg)
            width = max(16, self.in_channels[0] // 4)
            self.landmark_preds = nn.ModuleList(
                nn.Sequential(
                    ConvModule(channels, width, 3, padding=1, **layer),
                    nn.Conv2d(width, 2 * LANDMARKS, 1),
                )
                for channels in self.in_channels
            )

    def forward(self, x: Sequence[Tensor]) -> tuple[list[Tensor], ...]:
        outputs = super().forward(x)
        if not self.landmarks:
            return outputs
        pairs = zip(self.landmark_preds, x, strict=True)
        return *outputs, [pred(level) for pred, level in pairs]

    def forward_single(
        self, x: Tensor, cls_pred: nn.Module, reg_pred: nn.Module
    ) -> tuple[Tensor, ...]:
        batch, _, height, width = x.shape
        scores = cls_pred(x)
        logits = reg_pred(x).permute(0, 2, 3, 1)
        logits = logits.reshape(batch, -1, 4, self.reg_max).contiguous()
        distances = compute_expected_distances(
            logits.detach() if self.training else logits, self.proj
        )
        distances = distances.view(batch, height, width, 4).permute(0, 3, 1, 2)
        if self.training:
            return scores, distances, logits
        return scores, distances
