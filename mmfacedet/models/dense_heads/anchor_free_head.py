"""YOLOv8's head for crowds of small faces."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.utils import filter_scores_and_topk
from mmdet.structures.bbox import bbox2distance, distance2bbox
from mmengine.config import ConfigDict
from mmengine.dist import get_world_size
from mmengine.structures import InstanceData
from mmyolo.models.dense_heads import YOLOv8Head
from mmyolo.registry import MODELS, TASK_UTILS
from torch import Tensor
from torch.nn import functional

from mmfacedet.errors import InputError
from mmfacedet.models.classes import get_class_logit_scale, get_class_names
from mmfacedet.models.dense_heads.binned_head_module import (
    compute_expected_distances,
)
from mmfacedet.models.dense_heads.direct_head_module import (
    compute_centred_distances,
)
from mmfacedet.models.dense_heads.face_head import FaceHead
from mmfacedet.models.levels import flatten_levels
from mmfacedet.models.losses.box_loss import build_box_loss
from mmfacedet.models.losses.landmark_loss import LandmarkLoss
from mmfacedet.models.task_modules.atw_assigner import Assignment, ATWAssigner
from mmfacedet.models.task_modules.atw_grid import PointGrid
from mmfacedet.models.task_modules.targets import FaceTargets
from mmfacedet.structures.landmarks import LANDMARKS


@MODELS.register_module()
class FaceAnchorFreeHead(FaceHead, YOLOv8Head):
    """Takes ``YOLOv8Head``'s settings, with any number of levels.

    The assigner is an :class:`ATWAssigner`. A ``BatchTaskAlignedAssigner``
    config builds one that assigns alike, with filter and fallback off.

    Args:
        loss_bbox: Any loss on corner boxes in input pixels. Its ``reduction``
            is not used: positives are averaged, weighted by their targets.
        loss_repulsion: Optionally, a ``RepulsionLoss`` on the positives.
        loss_landmarks: By default a ``LandmarkLoss``. It applies if
            ``head_module`` has ``landmarks=True``, and detections then have
            ``keypoints``, (n, 5, 2) in the pixels of their boxes.
        max_ignored_score: Scores above this in an ignored box are trained
            down to it. It suits a teacher's low-score boxes, which hold hands
            and ears as well as difficult faces. None leaves them untrained.
    """

    def __init__(
        self,
        head_module: dict,
        *,
        loss_bbox: dict | None = None,
        loss_repulsion: dict | None = None,
        loss_landmarks: dict | None = None,
        max_ignored_score: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(head_module, **settings)
        self.max_ignored_score = max_ignored_score
        self.loss_landmarks = None
        if getattr(self.head_module, 'landmarks', False):
            self.loss_landmarks = MODELS.build(
                loss_landmarks or dict(type=LandmarkLoss)
            )
        if loss_bbox is not None:
            self.loss_bbox = build_box_loss(loss_bbox)
        self.loss_repulsion = (
            MODELS.build(loss_repulsion) if loss_repulsion else None
        )
        self._grids: dict[tuple, PointGrid] = {}

    def special_init(self) -> None:
        strides = [stride for stride, _ in self.prior_generator.strides]
        if strides != list(self.featmap_strides):
            raise InputError(
                f'prior_generator.strides {strides} differ from '
                f'head_module.featmap_strides {list(self.featmap_strides)}'
            )
        bins = self.head_module.reg_max
        if bins is not None and bins < 2:
            raise InputError(f'reg_max must be at least 2, not {bins}')
        if not self.train_cfg:
            return
        cfg = dict(self.train_cfg['assigner'])
        if cfg['type'] == 'BatchTaskAlignedAssigner':
            cfg.update(type='ATWAssigner', percentile=None, rescue=False)
        self.assigner = TASK_UTILS.build(cfg)
        if not isinstance(self.assigner, ATWAssigner):
            raise InputError(
                "FaceAnchorFreeHead's assigner must be 'ATWAssigner' or "
                f"'BatchTaskAlignedAssigner', not {cfg['type']!r}"
            )

    def loss_by_feat(
        self,
        cls_scores: Sequence[Tensor],
        bbox_preds: Sequence[Tensor],
        bbox_dist_preds: Sequence[Tensor],
        batch_gt_instances: Tensor | list[InstanceData],
        batch_img_metas: Sequence[dict],
        batch_gt_instances_ignore: Tensor | list | None = None,
        landmark_preds: Sequence[Tensor] = (),
    ) -> dict[str, Tensor]:
        """Return the losses, times the batch size of all ranks as in MMYOLO.

        Args:
            cls_scores: (batch, classes, h, w) logits for each level.
            bbox_preds: (batch, 4, h, w) distances in strides to the left,
                top, right and bottom sides.
            bbox_dist_preds: (batch, h x w, 4, reg_max) logits of the same,
                or the raw boxes of a ``FaceDirectHeadModule``.
            batch_gt_instances: The faces, as :class:`FaceTargets` reads them.
            batch_img_metas: Unused.
            batch_gt_instances_ignore: The ignored faces, likewise.
            landmark_preds: (batch, 10, h, w) offsets in strides, if any.
        """
        faces = FaceTargets.from_rows(
            batch_gt_instances, batch_gt_instances_ignore
        )
        sizes = [(level.shape[2], level.shape[3]) for level in cls_scores]
        logits = flatten_levels(cls_scores)
        grid = self._get_grid(sizes, logits.device)
        with torch.no_grad():
            boxes = self.bbox_coder.decode(
                grid.points,
                flatten_levels(bbox_preds),
                grid.point_strides[:, 0],
            )
            assigned = self.assigner.assign_priors(
                boxes, logits.sigmoid(), grid, faces
            )

        scale = len(logits) * get_world_size()
        weight = scale / assigned.targets.sum().clamp(min=1)
        loss_cls = self._compute_class_loss(logits, sizes, faces, assigned)

        # The same steps run without positives, which keeps every parameter in
        # the graph and every rank in a box loss's collective calls.
        points = assigned.flat_indices % len(grid.points)
        centres, strides = grid.points[points], grid.point_strides[points, :1]
        sides = torch.cat(tuple(bbox_dist_preds), 1).flatten(0, 1)
        sides = sides.index_select(0, assigned.flat_indices).float()
        binned = self.head_module.reg_max is not None
        if binned:
            distances = compute_expected_distances(
                sides, self.head_module.proj
            )
        else:
            distances = compute_centred_distances(sides, 1)
        pred = distance2bbox(centres, distances * strides)
        target = faces.boxes[assigned.gt_indices]
        loss_bbox = self.loss_bbox(pred, target, reduction_override='none')
        if loss_bbox.dim() == 2:  # Such as L1, which is by coordinate.
            loss_bbox = loss_bbox.sum(1)
        losses = dict(
            loss_cls=weight * loss_cls,
            loss_bbox=weight * (loss_bbox * assigned.targets).sum(),
        )
        if binned:
            terms = self._compute_bin_loss(
                sides, centres / strides, target / strides
            )
            terms = terms * assigned.targets[:, None]
            losses['loss_dfl'] = weight * terms.sum()
        if self.loss_landmarks is not None:
            offsets = flatten_levels(landmark_preds).flatten(0, 1)
            offsets = offsets.index_select(0, assigned.flat_indices)
            terms = self.loss_landmarks(
                _decode_landmarks(offsets, centres, strides),
                _get_gt_landmarks(faces)[assigned.gt_indices],
                target,
            )
            terms = terms * assigned.targets
            losses['loss_landmarks'] = weight * terms.sum()
        if self.loss_repulsion is not None:
            losses['loss_repulsion'] = scale * self.loss_repulsion(
                pred, assigned.gt_indices, faces.boxes, faces.images
            )
        return losses

    def _compute_bin_loss(
        self, sides: Tensor, points: Tensor, boxes: Tensor
    ) -> Tensor:
        """Return the (k, 4) distribution focal losses; lengths in strides."""
        target_values = bbox2distance(
            points, boxes, sides.shape[2] - 1, eps=0.01
        )
        return self.loss_dfl(
            sides.flatten(0, 1),
            target_values.flatten(),
            reduction_override='none',
        ).view(len(sides), 4)

    def _compute_class_loss(
        self,
        logits: Tensor,
        sizes: list[tuple[int, int]],
        faces: FaceTargets,
        assigned: Assignment,
    ) -> Tensor:
        """Sum over positives, and negatives neither dropped nor ignored."""
        labels, label_loss = faces.labels[assigned.gt_indices], None
        if get_class_names(self):
            positives = logits.flatten(0, 1)[assigned.flat_indices]
            label_loss = assigned.targets * functional.cross_entropy(
                get_class_logit_scale(self) * positives,
                labels,
                reduction='none',
            )
            # The highest logit is trained as a one-class model's score.
            logits = logits.amax(2, keepdim=True)
            labels = torch.zeros_like(labels)
        skipped = assigned.dropped_mask
        targets = torch.zeros_like(logits)
        if len(faces.ignored_boxes):
            masks = [
                faces.get_ignore_mask(len(logits), size, stride).flatten(1)
                for size, stride in zip(
                    sizes, self.featmap_strides, strict=True
                )
            ]
            ignored_mask = torch.cat(masks, 1)
            if self.max_ignored_score is not None:
                scores = logits.detach().sigmoid()
                targets = scores.clamp(max=self.max_ignored_score)
                targets *= ignored_mask[..., None]
                targets.flatten(0, 1).index_fill_(0, assigned.flat_indices, 0)
                ignored_mask &= scores.amax(2) <= self.max_ignored_score
            skipped = skipped | ignored_mask
        loss_mask = (
            (~skipped).flatten().index_fill_(0, assigned.flat_indices, True)
        )
        logits, targets = logits.flatten(0, 1), targets.flatten(0, 1)
        class_indices = assigned.flat_indices * logits.shape[1] + labels
        targets.view(-1).scatter_(0, class_indices, assigned.targets)
        losses = self.loss_cls(logits, targets, reduction_override='none')
        # Some losses, such as QualityFocalLoss, have summed the classes.
        loss = (losses.view(len(loss_mask), -1) * loss_mask[:, None]).sum()
        return loss if label_loss is None else loss + label_loss.sum()

    def _decode_detections(
        self, maps: list[list[Tensor]], **options: Any
    ) -> list[InstanceData]:
        if self.loss_landmarks is None:
            return super()._decode_detections(maps, **options)
        return self._detect_with_landmarks(maps, **options)

    def _detect_with_landmarks(
        self,
        maps: list[list[Tensor]],
        batch_img_metas: Sequence[dict],
        cfg: ConfigDict,
        rescale: bool = True,
        with_nms: bool = True,
    ) -> list[InstanceData]:
        """Replace MMYOLO's decoding, which loses each box's point."""
        sizes = [(level.shape[2], level.shape[3]) for level in maps[0]]
        grid = self._get_grid(sizes, maps[0][0].device)
        detections = []
        for logits, distances, offsets, meta in zip(
            *map(flatten_levels, maps), batch_img_metas, strict=True
        ):
            scores = logits.sigmoid()
            if not cfg.get('multi_label'):
                scores = scores * (scores == scores.amax(1, keepdim=True))
            scores, labels, kept, _ = filter_scores_and_topk(
                scores, cfg.get('score_thr', 0), cfg.get('nms_pre', 100_000)
            )
            centres, strides = grid.points[kept], grid.point_strides[kept, :1]
            corners = distance2bbox(centres, distances[kept] * strides)
            marks = _decode_landmarks(offsets[kept], centres, strides)
            points = torch.cat((corners.view(-1, 2, 2), marks), 1)
            if rescale:
                top, _, left, _ = meta.get('pad_param', (0,) * 4)
                points -= points.new_tensor((left, top))
                points /= points.new_tensor(meta['scale_factor'])
            faces = InstanceData(
                scores=scores,
                labels=labels,
                bboxes=points[:, :2].flatten(1),
                keypoints=points[:, 2:],
            )
            faces = self._bbox_post_process(faces, cfg, with_nms=with_nms)
            limits = points.new_tensor(meta['ori_shape'][1::-1]).repeat(2)
            faces.bboxes = faces.bboxes.clamp(min=0).minimum(limits)
            detections.append(faces)
        return detections

    def _get_grid(
        self, sizes: list[tuple[int, int]], device: torch.device
    ) -> PointGrid:
        """Return the float32 points of maps of these sizes, keeping one."""
        key = (*sizes, device)
        if key not in self._grids:
            priors = self.prior_generator.grid_priors(
                sizes, torch.float32, device, with_stride=True
            )
            self._grids = {key: PointGrid.from_priors(torch.cat(priors))}
        return self._grids[key]


def _decode_landmarks(
    offsets: Tensor, points: Tensor, strides: Tensor
) -> Tensor:
    """Turn (k, 10) offsets in (k, 1) strides into (k, 5, 2) input pixels."""
    return (offsets * strides).view(-1, LANDMARKS, 2) + points[:, None]


def _get_gt_landmarks(faces: FaceTargets) -> Tensor:
    if faces.landmarks is not None:
        return faces.landmarks
    if len(faces.boxes):
        raise InputError(
            'The head predicts landmarks, but the batch has none. Give the '
            "data set a landmark_file, or set the head_module's landmarks to "
            'False.'
        )
    return faces.boxes.new_zeros(0, LANDMARKS, 2)
