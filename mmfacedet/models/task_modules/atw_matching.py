"""Task-aligned matching (Feng et al., 2021) on lists of face-prior pairs.

1. A face's *candidates* are the priors strictly inside its box.
2. Each face selects the ``topk`` candidates of highest *alignment*, the
   product of powers of the predicted score and overlap.
3. A prior that several faces select goes to the face that it overlaps most.

MMYOLO computes a dense (batch, faces, priors) tensor for each step. Here only
the candidates are evaluated, in chunks of faces. A prior's *flat index* is
its image's index x priors per image + its index in the image.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from mmyolo.models.losses import bbox_overlaps
from torch import Tensor

from mmfacedet.models.task_modules.atw_grid import PointGrid, expand_runs
from mmfacedet.models.task_modules.sort_keys import (
    pack_argmax_keys,
    pack_sort_keys,
    unpack_argmax_keys,
)
from mmfacedet.models.task_modules.targets import FaceTargets


class Positives(NamedTuple):
    """The k matched pairs of a prior and a face.

    Attributes:
        flat_indices: (k,) int64 index of the prior.
        gt_indices: (k,) int64 index of the face.
        overlaps: (k,) float32, of the predicted box and the face.
    """

    flat_indices: Tensor
    gt_indices: Tensor
    overlaps: Tensor


class _Candidates(NamedTuple):
    """The c candidate pairs of n consecutive faces, sorted by face.

    Attributes:
        gt_range: The faces.
        counts: (n, 1) each face's number of candidates.
        flat_indices: (c,) index of the prior.
        gt_indices: (c,) index of the face.
    """

    gt_range: slice
    counts: Tensor
    flat_indices: Tensor
    gt_indices: Tensor


@dataclass
class Matcher:
    """Matches the predictions of a batch's p priors to its faces.

    Attributes:
        boxes: (p, 4) float32 predicted corners in input pixels.
        scores: (p, classes) float32 probabilities.
        faces: The ground truth. Its ignored faces are not used.
        grid: The priors of one image.
        alpha: Exponent of the score in the alignment.
        beta: Exponent of the overlap in the alignment.
        iou_mode: ``'iou'`` or ``'ciou'``.
    """

    boxes: Tensor
    scores: Tensor
    faces: FaceTargets
    grid: PointGrid
    alpha: float
    beta: float
    iou_mode: str

    def compute_overlaps(
        self, flat_indices: Tensor, gt_indices: Tensor
    ) -> Tensor:
        """Return each pair's overlap, at least 0 and never NaN."""
        overlaps = bbox_overlaps(
            _gather_boxes(self.boxes, flat_indices),
            _gather_boxes(self.faces.boxes, gt_indices),
            self.iou_mode,
            'xyxy',
        )
        return overlaps.nan_to_num_().clamp_(min=0)

    def compute_alignments(
        self, flat_indices: Tensor, gt_indices: Tensor, overlaps: Tensor
    ) -> Tensor:
        """Return each pair's score ** alpha x overlap ** beta, never NaN."""
        score_indices = flat_indices
        class_count = self.scores.shape[1]
        if class_count > 1:
            labels = self.faces.labels[gt_indices]
            score_indices = flat_indices * class_count + labels
        scores = self.scores.flatten().index_select(0, score_indices)
        return (scores**self.alpha * overlaps**self.beta).nan_to_num_()

    def match_priors(
        self, topk: int, require_finest: bool
    ) -> tuple[Positives, Tensor]:
        """Run the three steps. A pair of alignment 0 is never selected.

        Args:
            topk: The maximum number of priors that a face selects.
            require_finest: A face without a candidate on the finest level
                selects none on the other levels.

        Returns:
            The positives, and a (p,) bool mask of all faces' candidates.
        """
        top_left_indices, window_sizes = self.grid.find_windows(
            self.faces.boxes
        )
        level_counts = window_sizes.prod(2)
        max_selection_counts = level_counts.sum(1, keepdim=True)
        if require_finest:
            has_finest = level_counts[:, self.grid.finest, None] > 0
            max_selection_counts = max_selection_counts * has_finest
        ranks = torch.arange(topk, device=self.boxes.device)
        all_gt_indices = torch.arange(len(level_counts), device=ranks.device)

        # For each prior: the overlap and index of the best face that selected
        # it, as an argmax key, and the number of faces that selected it.
        best_keys = ranks.new_zeros(len(self.boxes))
        selection_counts = torch.zeros_like(best_keys, dtype=torch.int32)
        candidate_mask = torch.zeros_like(best_keys, dtype=torch.bool)
        for candidates in self._iterate_candidates(
            top_left_indices, window_sizes[..., 0], level_counts
        ):
            gt_range, _, flat_indices, gt_indices = candidates
            candidate_mask.index_fill_(0, flat_indices, True)
            overlaps = self.compute_overlaps(flat_indices, gt_indices)
            alignments = self.compute_alignments(
                flat_indices, gt_indices, overlaps
            )

            # These are (faces, topk). Masking in place of indexing keeps the
            # shapes fixed, so the device is not synchronised.
            top_pairs = _rank_candidates(candidates, alignments, ranks)
            selected_mask = ranks < max_selection_counts[gt_range]
            selected_mask &= alignments[top_pairs] > 0
            keys = selected_mask * pack_argmax_keys(
                overlaps[top_pairs], all_gt_indices[gt_range, None]
            )
            top_priors = flat_indices[top_pairs].flatten()
            best_keys.scatter_reduce_(0, top_priors, keys.flatten(), 'amax')
            selection_counts.index_add_(
                0, top_priors, selected_mask.flatten().int()
            )

        conflict_indices = (selection_counts > 1).nonzero()[:, 0]
        self._resolve_conflicts(conflict_indices, best_keys)
        flat_indices = selection_counts.nonzero()[:, 0]
        overlaps, gt_indices = unpack_argmax_keys(best_keys[flat_indices])
        return Positives(flat_indices, gt_indices, overlaps), candidate_mask

    def _iterate_candidates(
        self, top_left_indices: Tensor, widths: Tensor, level_counts: Tensor
    ) -> Iterator[_Candidates]:
        """List the priors of each face's window on each level, in chunks.

        All arguments are (faces, levels), and describe a window: its first
        prior's index in the image, its columns, and its number of priors.
        """
        image_starts = self.faces.images[:, None] * len(self.grid.points)
        # The priors skipped from the end of a window's row to the next row.
        row_gaps = self.grid.sizes[:, 0] - widths
        all_gt_indices = torch.arange(len(widths), device=widths.device)
        # Stacked, so that one gather copies all four to the window's pairs.
        window_fields = torch.stack(
            torch.broadcast_tensors(
                image_starts + top_left_indices,
                widths,
                row_gaps,
                all_gt_indices[:, None],
            ),
            dim=2,
        )
        for gt_range, window_indices, offsets in expand_runs(level_counts):
            fields = window_fields[gt_range].flatten(0, 1)
            pair_fields = fields.index_select(0, window_indices)
            start, width, row_gap, gt_indices = pair_fields.unbind(1)
            window_rows = offsets // width
            yield _Candidates(
                gt_range,
                level_counts[gt_range].sum(1, keepdim=True),
                start + offsets + window_rows * row_gap,
                gt_indices,
            )

    def _resolve_conflicts(
        self, flat_indices: Tensor, best_keys: Tensor
    ) -> None:
        """Update ``best_keys`` for the priors that several faces selected.

        MMYOLO gives such a prior to the face that its box overlaps most, even
        one that did not select it. To exceed an IoU o with a box of width w,
        a face must start less than w (1 - o) right of the box's left side and
        less than w (1 / o - 1) left of it, so only that range is searched.
        """
        if not len(flat_indices):
            return
        left, _, right, _ = self.boxes[flat_indices].unbind(1)
        width = right - left
        gt_left, _, gt_right, _ = self.faces.boxes.unbind(1)
        best_overlaps, _ = unpack_argmax_keys(best_keys[flat_indices])
        # Slightly lower, so that rounding excludes no tie.
        min_iou = best_overlaps * 0.999
        max_gt_width = (gt_right - gt_left).max()
        min_gt_left = left - (width / min_iou - width).minimum(max_gt_width)
        max_gt_left = right - width * min_iou

        # Sorted by image and left side, each prior's faces are consecutive.
        gt_keys, gt_order = pack_sort_keys(self.faces.images, gt_left).sort()
        range_keys = pack_sort_keys(
            flat_indices // len(self.grid.points),
            torch.stack((min_gt_left, max_gt_left)),
        )
        starts, ends = torch.searchsorted(gt_keys, range_keys)
        for chunk, runs, offsets in expand_runs((ends - starts)[:, None]):
            positions = starts[chunk].index_select(0, runs) + offsets
            gt_indices = gt_order.index_select(0, positions)
            prior_indices = flat_indices[chunk].index_select(0, runs)
            overlaps = self.compute_overlaps(prior_indices, gt_indices)
            keys = pack_argmax_keys(overlaps, gt_indices)
            best_keys.scatter_reduce_(0, prior_indices, keys, 'amax')


def _rank_candidates(
    candidates: _Candidates, alignments: Tensor, ranks: Tensor
) -> Tensor:
    """Return the (faces, ranks) indices of each face's best aligned pairs.

    Where a face has fewer candidates than ranks, the rest are arbitrary.
    """
    # This sorts by face, then by descending alignment: the bits of a float
    # that is not negative have its order. Each face's pairs keep their range.
    keys = (candidates.gt_indices << 31) - alignments.view(torch.int32)
    order = keys.sort(stable=True).indices
    range_starts = candidates.counts.cumsum(0) - candidates.counts
    return order[(range_starts + ranks).clamp(max=len(order) - 1)]


def _gather_boxes(boxes: Tensor, indices: Tensor) -> Tensor:
    """Gather (k, 4) boxes, stored by column so that arithmetic vectorises."""
    return boxes.T.gather(1, indices.expand(4, -1)).T
