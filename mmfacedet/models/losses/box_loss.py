"""The base class of the box losses, and their weighted sum."""

import torch
from mmdet.models.losses.utils import weight_reduce_loss
from mmyolo.models.losses import IoULoss
from mmyolo.registry import MODELS
from torch import Tensor, nn


def promote_to_float32(values: Tensor) -> Tensor:
    """Leave half precision, in which squared pixel sizes overflow."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


class BoxLoss(nn.Module):
    """A loss on pairs of corner boxes in input pixels, called as mmdet's are.

    Args:
        reduction: ``'mean'``, ``'sum'`` or ``'none'``.
        loss_weight: Multiplies the result.
    """

    def __init__(
        self, reduction: str = 'mean', loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.reduction = reduction
        self.loss_weight = loss_weight

    def per_box(self, pred: Tensor, target: Tensor) -> Tensor:
        """Return the (n,) losses of (n, 4) boxes; n may be 0."""
        raise NotImplementedError

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | Tensor | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """Reduce the losses of ``pred`` against ``target``.

        Args:
            pred: (n, 4) corners in input pixels.
            target: (n, 4), likewise.
            weight: (n,), or (n, 1) or (n, 4), which are averaged per box.
            avg_factor: Divides the sum in place of n.
            reduction_override: Replaces ``reduction`` for this call.
        """
        losses = self.per_box(
            promote_to_float32(pred), promote_to_float32(target)
        )
        if weight is not None and weight.dim() > losses.dim():
            weight = weight.mean(-1)
        reduction = reduction_override or self.reduction
        if not losses.numel() and reduction != 'none':
            return losses.sum()
        return self.loss_weight * weight_reduce_loss(
            losses, weight, reduction, avg_factor
        )


def build_box_loss(cfg: dict) -> nn.Module:
    """Build a loss that takes corner boxes and returns one tensor.

    MMYOLO's ``IoULoss`` defaults to centre boxes and a tuple, which only its
    own YOLOv5 head supplies and expects.
    """
    loss = MODELS.build(cfg)
    if isinstance(loss, IoULoss):
        loss.bbox_format = 'xyxy'
        loss.return_iou = False
    return loss


@MODELS.register_module()
class MixedBoxLoss(BoxLoss):
    """The sum of several box losses, each with its own ``loss_weight``.

    Args:
        losses: Loss configs by name, so that a child config can change one.
    """

    def __init__(
        self,
        losses: dict[str, dict],
        reduction: str = 'mean',
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reduction, loss_weight)
        self.losses = nn.ModuleDict(
            {name: build_box_loss(cfg) for name, cfg in losses.items()}
        )

    def per_box(self, pred: Tensor, target: Tensor) -> Tensor:
        terms = [
            loss(pred, target, reduction_override='none')
            for loss in self.losses.values()
        ]
        return torch.stack(terms).sum(0)
