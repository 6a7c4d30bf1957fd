"""Sparse task-aligned assignment, with GCSEM-YOLO's adaptive filter."""

import math
from typing import NamedTuple

import torch
from mmyolo.models.task_modules.assigners import (
    batch_task_aligned_assigner as upstream,
)
from mmyolo.registry import TASK_UTILS
from torch import Tensor

from mmfacedet.errors import InputError
from mmfacedet.models.task_modules.atw_fallback import (
    assign_nearest_free_priors,
)
from mmfacedet.models.task_modules.atw_grid import PointGrid
from mmfacedet.models.task_modules.atw_matching import Matcher, Positives
from mmfacedet.models.task_modules.sort_keys import (
    pack_argmax_keys,
    unpack_argmax_keys,
)
from mmfacedet.models.task_modules.targets import FaceTargets

# mmdet's sigmoid cross-entropy skips targets below 0. This one is too small to
# alter their sum, by which MMYOLO's heads divide.
SKIPPED_TARGET = -1e-30


class Assignment(NamedTuple):
    """The k positives of a batch, and the negatives to exclude.

    Attributes:
        flat_indices: (k,) int64, image index x priors per image + prior.
        gt_indices: (k,) int64 index of each positive's face.
        targets: (k,) float32 soft class targets.
        dropped_mask: (batch, priors) bool, the easy negatives.
    """

    flat_indices: Tensor
    gt_indices: Tensor
    targets: Tensor
    dropped_mask: Tensor


@TASK_UTILS.register_module()
class ATWAssigner(upstream.BatchTaskAlignedAssigner):
    """MMYOLO's task-aligned assigner, evaluating only priors inside faces.

    With ``percentile=None`` and ``rescue=False`` it assigns as MMYOLO's does,
    except that it never selects a prior whose alignment is 0. MMYOLO leaves
    those to the order in which ``topk`` breaks ties; their target is 0.

    Args:
        num_classes, topk, alpha, beta, eps, use_ciou: As in MMYOLO.
        percentile: Priors that score below this percentile of their image
            and lie in no face are excluded from the classification loss
            (section 3.3). None disables this filter.
        max_dropped_score: The upper limit of that threshold. An excluded
            prior has no gradient, so its score can rise; the limit returns it
            to the loss before it becomes a detection.
        rescue: Enables fallback assignment: a face with no positive gets the
            nearest free prior of the finest level, and every face's best
            target is at least ``rescue_target``. The box loss is weighted by
            the target, which otherwise vanishes while the predicted boxes are
            far larger than the face.
        rescue_target: The minimum of each face's best target.
    """

    def __init__(
        self,
        num_classes: int,
        topk: int = 13,
        alpha: float = 1.0,
        beta: float = 6.0,
        eps: float = 1e-7,
        use_ciou: bool = False,
        percentile: float | None = 95.0,
        max_dropped_score: float = 0.01,
        rescue: bool = True,
        rescue_target: float = 0.25,
    ) -> None:
        super().__init__(num_classes, topk, alpha, beta, eps, use_ciou)
        if percentile is not None and not 0 <= percentile <= 100:
            raise InputError(
                f'percentile must be None or in [0, 100], not {percentile}'
            )
        if not 0 < rescue_target <= 1:
            raise InputError(
                f'rescue_target must be in (0, 1], not {rescue_target}'
            )
        self.percentile = percentile
        self.max_dropped_score = max_dropped_score
        self.rescue = rescue
        self.rescue_target = rescue_target

    @torch.no_grad()
    def assign_priors(
        self,
        boxes: Tensor,
        scores: Tensor,
        grid: PointGrid,
        faces: FaceTargets,
    ) -> Assignment:
        """Assign in float32, without padding the faces.

        Args:
            boxes: (batch, priors, 4) predicted corners in input pixels.
            scores: (batch, priors, classes) probabilities.
            grid: The priors of one image.
            faces: The batch's faces.
        """
        scores = scores.float().contiguous()
        matcher = Matcher(
            boxes.float().flatten(0, 1),
            scores.flatten(0, 1),
            faces,
            grid,
            self.alpha,
            self.beta,
            'ciou' if self.use_ciou else 'iou',
        )
        positives, protected_mask = matcher.match_priors(
            self.topk, require_finest=self.rescue
        )
        flat_indices, gt_indices, _ = positives
        targets = self._compute_targets(matcher, positives)
        if self.rescue:
            flat_indices, gt_indices, targets = self._assign_fallback(
                matcher, flat_indices, gt_indices, targets
            )
            # A fallback positive can lie outside its face.
            protected_mask.index_fill_(0, flat_indices, True)
        easy_mask = self._get_easy_negative_mask(scores)
        dropped_mask = easy_mask & ~protected_mask.view_as(easy_mask)
        return Assignment(flat_indices, gt_indices, targets, dropped_mask)

    def _compute_targets(
        self, matcher: Matcher, positives: Positives
    ) -> Tensor:
        """Scale each face's alignments so the best equals its best overlap."""
        _, gt_indices, overlaps = positives
        gt_count = len(matcher.faces.boxes)
        alignments = matcher.compute_alignments(*positives)
        max_alignments = _reduce_max_per_gt(alignments, gt_indices, gt_count)
        max_overlaps = _reduce_max_per_gt(overlaps, gt_indices, gt_count)
        # From here on there is one value per positive, not per face.
        max_alignments = max_alignments[gt_indices]
        max_overlaps = max_overlaps[gt_indices]
        if not self.rescue:
            return alignments * max_overlaps / (max_alignments + self.eps)
        # No epsilon: a tiny face's alignments start far below any.
        ratios = (alignments / max_alignments).nan_to_num()
        return ratios * max_overlaps.clamp(min=self.rescue_target)

    def _assign_fallback(
        self,
        matcher: Matcher,
        flat_indices: Tensor,
        gt_indices: Tensor,
        targets: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Add a positive for each face with none; no face loses its best."""
        gt_count = len(matcher.faces.boxes)
        keys = pack_argmax_keys(targets, flat_indices)
        best_keys = _reduce_max_per_gt(keys, gt_indices, gt_count)
        best_targets, _ = unpack_argmax_keys(best_keys)
        unmatched_mask = best_targets == 0
        if not unmatched_mask.any():
            return flat_indices, gt_indices, targets

        # Only each face's best positive is unavailable.
        empty_mask = torch.zeros_like(matcher.scores[:, 0], dtype=torch.bool)
        is_best = keys == best_keys[gt_indices]
        assigned_mask = empty_mask.scatter(0, flat_indices, is_best)
        prior_indices = assign_nearest_free_priors(
            matcher.faces, matcher.grid, unmatched_mask, assigned_mask
        )
        new_gt_indices = (prior_indices >= 0).nonzero()[:, 0]
        new_flat_indices = prior_indices[new_gt_indices]
        overlaps = matcher.compute_overlaps(new_flat_indices, new_gt_indices)
        new_targets = overlaps.clamp(min=self.rescue_target)

        # A new positive replaces any earlier one on the same prior.
        reassigned_mask = empty_mask.index_fill(0, new_flat_indices, True)
        kept_indices = (~reassigned_mask[flat_indices]).nonzero()[:, 0]
        return (
            torch.cat((flat_indices[kept_indices], new_flat_indices)),
            torch.cat((gt_indices[kept_indices], new_gt_indices)),
            torch.cat((targets[kept_indices], new_targets)),
        )

    def _get_easy_negative_mask(self, scores: Tensor) -> Tensor:
        """Mark the (batch, priors) scores below their image's threshold."""
        if self.percentile is None:
            return scores.new_zeros(scores.shape[:2], dtype=torch.bool)
        _, prior_count, class_count = scores.shape
        scores = scores.amax(2) if class_count > 1 else scores[..., 0]
        top_count = math.ceil(prior_count * (100 - self.percentile) / 100)
        top_scores = scores.topk(max(top_count, 1), sorted=False).values
        percentiles = top_scores.amin(1, keepdim=True)
        return scores < percentiles.clamp(max=self.max_dropped_score)

    @torch.no_grad()
    def forward(
        self,
        pred_bboxes: Tensor,
        pred_scores: Tensor,
        priors: Tensor,
        gt_labels: Tensor,
        gt_bboxes: Tensor,
        pad_bbox_flag: Tensor,
    ) -> dict[str, Tensor]:
        """Take and return what ``BatchTaskAlignedAssigner`` does.

        A negative has label 0 and a box of zeros, where MMYOLO repeats the
        image's first face. A dropped one has the score ``SKIPPED_TARGET``, so
        the filter also works in MMYOLO's own head.
        """
        images, positions = pad_bbox_flag[..., 0].nonzero().unbind(1)
        boxes = gt_bboxes[images, positions].float()
        labels = gt_labels[images, positions, 0].long()
        flat_indices, gt_indices, targets, dropped_mask = self.assign_priors(
            pred_bboxes,
            pred_scores,
            PointGrid.from_priors(priors),
            FaceTargets(boxes, images, labels, boxes[:0], images[:0]),
        )
        assigned_labels = labels.new_zeros(dropped_mask.shape)
        assigned_labels.view(-1)[flat_indices] = labels[gt_indices]
        assigned_boxes = boxes.new_zeros(pred_bboxes.shape)
        assigned_boxes.view(-1, 4)[flat_indices] = boxes[gt_indices]
        scores = boxes.new_zeros(pred_scores.shape)
        scores.add_(dropped_mask[..., None], alpha=SKIPPED_TARGET)
        scores.flatten(0, 1)[flat_indices, labels[gt_indices]] = targets
        positive_mask = torch.zeros_like(dropped_mask)
        positive_mask.view(-1).index_fill_(0, flat_indices, True)
        return dict(
            assigned_labels=assigned_labels,
            assigned_bboxes=assigned_boxes,
            assigned_scores=scores,
            fg_mask_pre_prior=positive_mask,
        )


def _reduce_max_per_gt(
    values: Tensor, gt_indices: Tensor, gt_count: int
) -> Tensor:
    """Return each face's largest value, or 0 if it has none."""
    return values.new_zeros(gt_count).scatter_reduce_(
        0, gt_indices, values, 'amax'
    )
