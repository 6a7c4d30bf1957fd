"""Wise-IoU v3 (Tong et al., 2023): equations 9 to 11 of GCSEM-YOLO."""

import torch
from mmengine.dist import all_reduce
from mmyolo.models.losses import bbox_overlaps
from mmyolo.registry import MODELS
from torch import Tensor

from mmfacedet.errors import InputError
from mmfacedet.models.losses.box_loss import BoxLoss

EPS = 1e-7


def compute_distance_attention(pred: Tensor, target: Tensor) -> Tensor:
    """Return the (n,) factors in [1, e] that make 1 - IoU into WIoU v1.

    The boxes are (n, 4) corners. The enclosing box passes no gradient, which
    would reward a prediction for growing.
    """
    pred_low, pred_high = pred.split(2, -1)
    low, high = target.split(2, -1)
    shift = (pred_low + pred_high - low - high) / 2
    hull = (pred_high.maximum(high) - pred_low.minimum(low)).detach()
    return (shift.square().sum(-1) / (hull.square().sum(-1) + EPS)).exp()


@MODELS.register_module()
class WIoUv3Loss(BoxLoss):
    """Weights ordinary boxes most, and both easy boxes and outliers less.

    A box is judged against the running mean of 1 - IoU, a buffer that is
    checkpointed and, in training, updated from the boxes of all ranks. Every
    rank must therefore make each call, with no boxes if it has none.

    Args:
        alpha: The gain peaks at 1 / ln(alpha) times the mean.
        delta: The gain is 1 at this multiple of the mean.
        momentum: A batch's weight in the mean. The default follows the last
            hundred steps and so suits any schedule. Wise-IoU's paper uses
            about 1e-4, which takes 30,000 steps to forget the initial 1.
    """

    running_mean: Tensor

    def __init__(
        self,
        alpha: float = 1.9,
        delta: float = 3.0,
        momentum: float = 0.01,
        reduction: str = 'mean',
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reduction, loss_weight)
        if alpha <= 0 or delta <= 0:
            raise InputError(
                f'alpha and delta must be positive, not {alpha} and {delta}'
            )
        if not 0 <= momentum <= 1:
            raise InputError(f'momentum must be in [0, 1], not {momentum}')
        self.alpha = alpha
        self.delta = delta
        self.momentum = momentum
        self.register_buffer('running_mean', torch.tensor(1.0))

    def per_box(self, pred: Tensor, target: Tensor) -> Tensor:
        losses = 1 - bbox_overlaps(pred, target, 'iou', 'xyxy', eps=EPS)
        if self.training:
            self._update_mean(losses.detach())
        beta = losses.detach() / self.running_mean.clamp(min=EPS)  # Eq. 11.
        gain = beta / self.delta * self.alpha ** (self.delta - beta)  # Eq. 10.
        return (
            gain * compute_distance_attention(pred, target) * losses
        )  # Eq. 9.

    def _update_mean(self, losses: Tensor) -> None:
        totals = torch.stack((losses.sum(), losses.new_full((), len(losses))))
        all_reduce(totals)
        mean = (totals[0] / totals[1]).to(self.running_mean)
        # Not finite without boxes, or in a step that overflowed.
        mean = torch.where(mean.isfinite(), mean, self.running_mean)
        self.running_mean.lerp_(mean, self.momentum)
