"""The loss on a face's five landmarks."""

from mmyolo.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class LandmarkLoss(nn.Module):
    """The mean absolute error of a face's coordinates, over the face's size.

    The size is the root of the box's area, as in ``LandmarkMetric``. An
    unknown landmark adds 0.

    Args:
        loss_weight: Multiplies the result.
    """

    def __init__(self, loss_weight: float = 5.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, pred: Tensor, target: Tensor, boxes: Tensor) -> Tensor:
        """Return the (n,) losses.

        Args:
            pred: (n, 5, 2) x, y in input pixels.
            target: Likewise, and NaN where unknown.
            boxes: (n, 4) true corners in input pixels.
        """
        errors = (pred - target).masked_fill(target.isnan(), 0).abs()
        sizes = (boxes[:, 2:] - boxes[:, :2]).prod(1).clamp(min=1).sqrt()
        return self.loss_weight * errors.mean((1, 2)) / sizes
