"""Normalised Wasserstein distance (Wang et al., 2021).

Equations 15 to 17 of ADYOLOv5-Face. The product in its equation 15 is read as
the comma that the original has.
"""

from mmyolo.models.dense_heads import RTMDetHead, YOLOv5Head, YOLOXHead
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.errors import InputError
from mmfacedet.models.losses.box_loss import BoxLoss


def compute_nwd(pred: Tensor, target: Tensor, constant: float) -> Tensor:
    """Return the (n,) similarities in (0, 1] of (n, 4) corner boxes.

    ``constant`` is in the boxes' unit.
    """
    low, high = (pred - target).split(2, -1)
    centre, half_size = (high + low) / 2, (high - low) / 2
    squared = (centre.square() + half_size.square()).sum(-1)
    # The epsilon keeps the root's gradient finite on a perfect box.
    return (-(squared + 1e-12).sqrt() / constant).exp()


@MODELS.register_module()
class NWDLoss(BoxLoss):
    """1 - NWD, which has a gradient even where tiny boxes do not overlap.

    Args:
        constant: The paper's C, in input pixels.
    """

    def __init__(
        self,
        constant: float = 12.8,
        reduction: str = 'mean',
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(reduction, loss_weight)
        if constant <= 0:
            raise InputError(f'constant must be positive, not {constant}')
        self.constant = constant

    def per_box(self, pred: Tensor, target: Tensor) -> Tensor:
        return 1 - compute_nwd(pred, target, self.constant)


def _reject_grid_units(
    parent: nn.Module, name: str, child: nn.Module | None
) -> None:
    """Keep NWD out of the MMYOLO heads that give their loss grid cells.

    A loss cannot see its boxes' unit, so the check runs when one is attached
    to a head.
    """
    if (
        isinstance(parent, YOLOv5Head)
        and not isinstance(parent, (YOLOXHead, RTMDetHead))
        and not getattr(parent, 'boxes_in_pixels', False)
        and child is not None
        and any(isinstance(part, NWDLoss) for part in child.modules())
    ):
        raise InputError(
            f'NWDLoss needs pixels, but {type(parent).__name__} gives {name} '
            "grid cells. Set the head's type to 'FaceAnchorHead' (YOLOv5) or "
            "'FaceAnchorFreeHead' (YOLOv8); they take the same settings."
        )


nn.modules.module.register_module_module_registration_hook(_reject_grid_units)
