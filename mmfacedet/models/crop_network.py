"""The second stage of a cascade: one face's score, box and landmarks."""

import math

import numpy as np
import torch
from mmdet.structures.bbox import bbox_overlaps
from mmengine.model import BaseModule
from mmyolo.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmfacedet.models.losses.landmark_loss import LandmarkLoss
from mmfacedet.second_stage import SecondStage
from mmfacedet.structures.landmarks import LANDMARKS

# ImageNet's, over all channels, for RGB in [0, 1].
_MEAN, _STD = 0.45, 0.226
# A usual face's side, as a fraction of the crop's.
_FACE_FRACTION = 0.4
_MAX_LOG_SIZE = 2.0
# A face's score target rises from 0 to 1 over this range of its box's IoU.
_IOU_RAMP = 0.3, 0.65


@MODELS.register_module()
class CropNetwork(BaseModule):
    """Predicts the face, if any, at the centre of a square crop.

    Args:
        backbone: Gives one map, and has ``out_channels`` and ``stride``.
        crop_side: The input's side, in pixels.
        hidden_channels: The width of the fully connected layer.
        box_weight: The weight of the box loss; the score's is 1.
        landmark_weight: That of the ``LandmarkLoss``.
        ignored_score_range: A crop on an ignored box has a loss only for a
            score outside this range.
    """

    def __init__(
        self,
        backbone: dict,
        crop_side: int = 80,
        hidden_channels: int = 256,
        box_weight: float = 2.0,
        landmark_weight: float = 4.0,
        ignored_score_range: tuple[float, float] = (0.1, 0.6),
    ) -> None:
        super().__init__()
        self.crop_side = crop_side
        self.box_weight = box_weight
        self.ignored_score_range = ignored_score_range
        self.loss_landmarks = LandmarkLoss(landmark_weight)
        self.backbone = MODELS.build(backbone)
        cell_count = math.ceil(crop_side / self.backbone.stride) ** 2
        self.hidden = nn.Sequential(
            nn.Flatten(),
            nn.Linear(
                cell_count * self.backbone.out_channels, hidden_channels
            ),
            nn.LayerNorm(hidden_channels),
            nn.ReLU(inplace=True),
        )
        self.pred = nn.Linear(hidden_channels, 5 + 2 * LANDMARKS)
        nn.init.normal_(self.pred.weight, std=0.002)
        nn.init.zeros_(self.pred.bias)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Run on (n, 3, side, side) RGB in [0, 1].

        Returns:
            (n, 4) corners, (n,) logits and (n, 5, 2) landmarks. Lengths are in
            crop sides, from the crop's centre.
        """
        features = self.backbone((crops - _MEAN) / _STD)
        logits, centres, log_sizes, landmarks = (
            self.pred(self.hidden(features))
            .float()
            .split([1, 2, 2, 2 * LANDMARKS], 1)
        )
        half_sizes = log_sizes.clamp(max=_MAX_LOG_SIZE).exp() / 2
        boxes = torch.cat((centres - half_sizes, centres + half_sizes), 1)
        return (
            boxes * _FACE_FRACTION,
            logits[:, 0],
            landmarks.reshape(-1, LANDMARKS, 2) * _FACE_FRACTION,
        )

    def predict(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Like :meth:`forward`, from (n, side, side, 3) uint8 to scores."""
        pixels = crops.permute(0, 3, 1, 2)[:, [2, 1, 0]].float() / 255
        boxes, logits, landmarks = self(pixels)
        return boxes, logits.sigmoid(), landmarks

    def to_second_stage(self) -> SecondStage:
        """Wrap the network for NumPy arrays; it stays on its device."""
        return SecondStage(self._predict_arrays, self.crop_side)

    @torch.inference_mode()
    def _predict_arrays(self, crops: np.ndarray) -> list[np.ndarray]:
        device = self.pred.weight.device
        outputs = self.predict(torch.from_numpy(crops).to(device))
        return [output.cpu().numpy() for output in outputs]

    def loss(self, crops: Tensor, targets: dict) -> dict[str, Tensor]:
        """Return the losses, as means over the crops.

        Args:
            targets: ``boxes`` (n, 4) and ``landmarks`` (n, 5, 2), in the
                units of :meth:`forward` and NaN where there are none, and
                ``probabilities`` (n,) of a face, NaN on an ignored box.
        """
        boxes, logits, landmarks = self(crops)
        probabilities = targets['probabilities']
        is_face = probabilities > 0
        weights = probabilities[is_face]
        boxes, gt_boxes = boxes[is_face], targets['boxes'][is_face]
        ious = bbox_overlaps(boxes.detach(), gt_boxes, is_aligned=True)
        scores = logits.detach().sigmoid().clamp(*self.ignored_score_range)
        scores *= probabilities.isnan()
        low, high = _IOU_RAMP
        scores[is_face] = weights * ((ious - low) / (high - low)).clamp(0, 1)
        gt_sizes = (gt_boxes[:, 2:] - gt_boxes[:, :2]).repeat(1, 2)
        box_errors = ((boxes - gt_boxes) / gt_sizes).abs().mean(1)
        # LandmarkLoss takes pixels.
        landmark_losses = self.loss_landmarks(
            landmarks[is_face] * self.crop_side,
            targets['landmarks'][is_face] * self.crop_side,
            gt_boxes * self.crop_side,
        )
        return dict(
            loss_cls=functional.binary_cross_entropy_with_logits(
                logits, scores
            ),
            loss_bbox=self.box_weight
            * (weights * box_errors).sum()
            / len(crops),
            loss_landmarks=(weights * landmark_losses).sum() / len(crops),
        )
