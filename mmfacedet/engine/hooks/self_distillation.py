"""Learning without forgetting (Li and Hoiem, 2016), at other face sizes."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.dist import get_world_size
from mmengine.hooks import Hook
from mmyolo.registry import HOOKS
from torch import Tensor
from torch.nn import functional
from torch.utils.hooks import RemovableHandle

from mmfacedet.engine.hooks.starting_model import (
    build_teacher,
    read_starting_weights,
)
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.errors import InputError
from mmfacedet.models.dense_heads.direct_head_module import (
    FaceDirectHeadModule,
)
from mmfacedet.models.losses.distillation_loss import (
    compute_distillation_losses,
)


def build_mosaic(images: Tensor, factor: int) -> Tensor:
    """Tile a (3, h, w) mosaic with (b, 3, h, w) images, ``factor`` x smaller.

    Each tile is a random image of the batch, mirrored with probability 0.5.
    """
    height, width = images.shape[2:]
    tiles = functional.avg_pool2d(images, factor, ceil_mode=True)
    tiles = torch.cat((tiles, tiles.flip(3)))
    indices = torch.randint(len(tiles), (factor, factor)).to(images.device)
    # From (factor, factor, 3, tile height, tile width).
    mosaic = tiles[indices].permute(2, 0, 3, 1, 4).flatten(3, 4).flatten(1, 2)
    return mosaic[:, :height, :width]


@HOOKS.register_module()
class SelfDistillationHook(Hook):
    """Keeps the ``load_from`` model's outputs on mosaics of each batch.

    The labels then apply at the data set's own face sizes, and the starting
    model's scores, boxes and landmarks at smaller ones. The paper distils on
    the training images themselves, where the teacher contradicts the labels.

    Args:
        loss_weight: Relative to the detection loss. 0 disables the hook.
        factors: The integer downscaling factors of the mosaics.
        mosaic_count: The number of ``factors`` that each step samples.
    """

    def __init__(
        self,
        loss_weight: float = 6.0,
        factors: Sequence[int] = (2, 3, 4, 6, 8, 12),
        mosaic_count: int = 3,
    ) -> None:
        if not 0 <= loss_weight < math.inf:
            raise InputError(f'loss_weight must be >= 0, not {loss_weight}')
        if not all(isinstance(f, int) and f > 0 for f in factors):
            raise InputError(f'factors must be integers >= 1, not {factors}')
        if not 1 <= mosaic_count <= len(factors):
            raise InputError(
                f'mosaic_count must be from 1 to the {len(factors)} factors, '
                f'not {mosaic_count}'
            )
        self.loss_weight = loss_weight
        self.factors = factors
        self.mosaic_count = mosaic_count
        self.teacher: Any = None
        self._handle: RemovableHandle | None = None

    def before_train(self, runner: FaceRunner) -> None:
        if not self.loss_weight:
            return
        weights = read_starting_weights(runner, type(self).__name__)
        if weights is None:
            return
        self.teacher = build_teacher(runner, weights)
        head_module = self.teacher.bbox_head.head_module
        if not isinstance(head_module, FaceDirectHeadModule):
            raise InputError(
                'SelfDistillationHook needs a FaceDirectHeadModule, not a '
                f'{type(head_module).__name__}. Set its loss_weight to 0.'
            )
        head_module.train()  # It then returns the raw boxes.
        # Inside the forward pass, the losses get the step's autocast, loss
        # scaling, gradient accumulation and logging.
        self._handle = runner.detector.register_forward_hook(
            self._add_losses, with_kwargs=True
        )

    def after_train(self, runner: FaceRunner) -> None:
        if self._handle is not None:
            self._handle.remove()

    def _add_losses(
        self, detector: Any, args: tuple, kwargs: dict, losses: Any
    ) -> None:
        if kwargs.get('mode') != 'loss':
            return
        images = args[0] if args else kwargs['inputs']
        indices = torch.randperm(len(self.factors))[: self.mosaic_count]
        mosaics = torch.stack(
            [build_mosaic(images, self.factors[i]) for i in indices.tolist()]
        )
        student, teacher = (
            model.bbox_head(model.extract_feat(mosaics))
            for model in (detector, self.teacher)
        )
        # The detection loss is a sum over the images of all ranks.
        weight = self.loss_weight * len(images) * get_world_size()
        # Normalised together, the mosaic with the most faces would dominate.
        for index in range(len(mosaics)):
            with torch.autocast(images.device.type, enabled=False):
                terms = compute_distillation_losses(
                    _select_image(student, index),
                    _select_image(teacher, index),
                    weight / len(mosaics),
                )
            for name, term in terms.items():
                losses[name] = losses.get(name, 0) + term


def _select_image(
    outputs: Sequence[Sequence[Tensor]], index: int
) -> list[list[Tensor]]:
    """Return the head's outputs for one image, as a batch of size 1."""
    return [[level[index, None] for level in output] for output in outputs]
