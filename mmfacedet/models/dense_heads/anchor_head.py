"""YOLOv5's head for faces: any number of levels, and box losses in pixels."""

import contextlib
import io
import sys
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.utils import ConfigType, OptConfigType
from mmengine.dist import get_world_size
from mmengine.structures import InstanceData
from mmyolo.models.losses import bbox_overlaps
from mmyolo.registry import MODELS
from torch import Tensor
from torch.nn import functional

from mmfacedet.models.classes import get_class_logit_scale, get_class_names
from mmfacedet.models.dense_heads.face_head import FaceHead
from mmfacedet.models.losses.box_loss import build_box_loss
from mmfacedet.models.task_modules.anchor_matching import (
    AnchorMatches,
    match_anchors,
)
from mmfacedet.models.task_modules.targets import FaceTargets


@MODELS.register_module()
class FaceAnchorHead(FaceHead):
    """Takes ``YOLOv5Head``'s settings and weights, and gives its losses.

    It departs from MMYOLO's where small faces and crowds suffer:

    - The box loss sees corners in input pixels, so NWD's constant means the
      same on every level, and any box loss fits.
    - Ignored faces count neither as positives nor as background.
    - A face that fits no anchor takes the closest one.
    - A prior that several faces share learns its best CIoU, not the last.

    Args:
        loss_bbox: A box loss; by default CIoU with weight 0.05.
        loss_repulsion: An optional :class:`RepulsionLoss`.
        **kwargs: As for ``YOLOv5Head``.
    """

    def __init__(
        self,
        head_module: ConfigType,
        loss_bbox: OptConfigType = None,
        loss_repulsion: OptConfigType = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(head_module, **kwargs)
        self.loss_bbox = build_box_loss(
            loss_bbox or dict(type='IoULoss', loss_weight=0.05)
        )
        self.loss_repulsion = (
            MODELS.build(loss_repulsion) if loss_repulsion else None
        )

    def special_init(self) -> None:
        # MMYOLO prints a warning for every one-class head that it builds.
        quiet = io.StringIO() if self.prior_match_thr == 4 else sys.stdout
        with contextlib.redirect_stdout(quiet):
            super().special_init()

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        objectnesses: Sequence[Tensor],
        batch_gt_instances: Tensor | list[InstanceData],
        batch_img_metas: Sequence[dict],
        batch_gt_instances_ignore: Tensor | list | None = None,
    ) -> dict[str, Tensor]:
        """Return the losses, summed over the images of all processes.

        Args:
            cls_scores: Logits, (b, a * classes, h, w) a level.
            bbox_preds: Logits, (b, a * 4, h, w) a level.
            objectnesses: Logits, (b, a, h, w) a level.
            batch_gt_instances: See :meth:`FaceTargets.from_rows`.
            batch_img_metas: Unused; the maps tell the input's size.
            batch_gt_instances_ignore: The ignored faces, likewise.
        """
        targets = FaceTargets.from_rows(
            batch_gt_instances, batch_gt_instances_ignore
        )
        batch = len(objectnesses[0])
        # One row a level: stride, columns, rows.
        layout = self.priors_base_sizes.new_tensor(
            [
                (stride, level.shape[3], level.shape[2])
                for stride, level in zip(
                    self.featmap_strides, objectnesses, strict=True
                )
            ]
        )
        strides, grids = layout[:, 0], layout[:, 1:]
        matches = match_anchors(
            targets.boxes,
            self.priors_base_sizes * strides[:, None, None],
            strides,
            grids,
            self.prior_match_thr,
            self.near_neighbor_thr,
        )
        index = self._compute_flat_indices(
            matches, targets, grids.long(), batch
        )
        pred = self._decode_boxes(
            self._flatten_maps(bbox_preds)[index], matches, strides
        )
        faces = targets.boxes[matches.face]

        # As in YOLOv5, each level's positives are averaged on their own.
        counts = strides.new_zeros(self.num_levels).index_add_(
            0, matches.level, strides.new_ones(len(index))
        )
        weight = 1 / counts[matches.level]
        box_losses = self.loss_bbox(pred, faces, reduction_override='none')
        quality = bbox_overlaps(pred.detach(), faces, 'ciou', 'xyxy')
        losses = dict(
            loss_cls=self._compute_class_loss(
                cls_scores, index, targets.labels[matches.face], weight
            ),
            loss_obj=self._compute_objectness_loss(
                objectnesses, index, quality.clamp(min=0), targets
            ),
            loss_bbox=(box_losses * weight).sum(),
        )
        if self.loss_repulsion is not None:
            losses['loss_repulsion'] = self.loss_repulsion(
                pred, matches.face, targets.boxes, targets.images
            )
        scale = batch * get_world_size()
        return {name: loss * scale for name, loss in losses.items()}

    def _flatten_maps(self, maps: Sequence[Tensor]) -> Tensor:
        """Give (priors, k) rows by level, image, row, column and anchor."""
        width = maps[0].shape[1] // self.num_base_priors
        return torch.cat(
            [level.permute(0, 2, 3, 1).reshape(-1, width) for level in maps]
        )

    def _compute_flat_indices(
        self,
        matches: AnchorMatches,
        targets: FaceTargets,
        grids: Tensor,
        batch: int,
    ) -> Tensor:
        """Return each match's (p,) row in :meth:`_flatten_maps`."""
        cells = grids.prod(1) * batch
        start = (cells.cumsum(0) - cells)[matches.level]
        columns, rows = grids[matches.level].T
        x, y = matches.cell.T
        cell = start + (targets.images[matches.face] * rows + y) * columns + x
        return cell * self.num_base_priors + matches.anchor

    def _decode_boxes(
        self, logits: Tensor, matches: AnchorMatches, strides: Tensor
    ) -> Tensor:
        """Turn (p, 4) logits into corners in input pixels, as testing does."""
        stride = strides[matches.level]
        centre = matches.cell + 0.5
        half = self.priors_base_sizes[matches.level, matches.anchor] / 2
        priors = torch.cat((centre - half, centre + half), 1) * stride[:, None]
        return self.bbox_coder.decode(priors, logits.float(), stride)

    def _compute_class_loss(
        self,
        cls_scores: Sequence[Tensor],
        index: Tensor,
        labels: Tensor,
        weight: Tensor,
    ) -> Tensor:
        if self.num_classes == 1:
            # The class shares its convolution with the box, so leaving it
            # out of the graph leaves no parameter unused.
            return weight.new_zeros(())
        logits = self._flatten_maps(cls_scores)[index].float()
        if get_class_names(self):
            # The highest logit rises, so that objectness alone is the score.
            terms = functional.cross_entropy(
                get_class_logit_scale(self) * logits, labels, reduction='none'
            )
            terms = terms - functional.logsigmoid(logits.amax(1))
            return self.loss_cls.loss_weight * (terms * weight).sum()
        target_values = torch.zeros_like(logits).scatter_(
            1, labels[:, None], 1
        )
        return self.loss_cls(
            logits, target_values, weight[:, None], avg_factor=self.num_classes
        )

    def _compute_objectness_loss(
        self,
        objectnesses: Sequence[Tensor],
        index: Tensor,
        quality: Tensor,
        targets: FaceTargets,
    ) -> Tensor:
        logits = self._flatten_maps(objectnesses).float().view(-1)
        target_values = torch.zeros_like(logits).scatter_reduce_(
            0, index, quality, 'amax'
        )
        level_weights = torch.cat(
            [
                logits.new_full((level.numel(),), gain / level.numel())
                for level, gain in zip(
                    objectnesses, self.obj_level_weights, strict=True
                )
            ]
        )
        weights = level_weights
        if len(targets.ignored_boxes):
            ignored = [
                targets.get_ignore_mask(len(level), level.shape[2:], stride)
                for level, stride in zip(
                    objectnesses, self.featmap_strides, strict=True
                )
            ]
            cells = torch.cat([mask.reshape(-1, 1) for mask in ignored])
            weights = (weights.view(len(cells), -1) * ~cells).view(-1)
            weights[index] = level_weights[index]
        return self.loss_obj(logits, target_values, weights, avg_factor=1)
