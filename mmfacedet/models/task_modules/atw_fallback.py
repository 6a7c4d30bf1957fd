"""Fallback assignment for faces that task-aligned matching left unmatched."""

import torch
from torch import Tensor

from mmfacedet.models.task_modules.atw_grid import PointGrid
from mmfacedet.models.task_modules.sort_keys import pack_argmax_keys
from mmfacedet.models.task_modules.targets import FaceTargets

_CANDIDATE_COUNT = 4


def assign_nearest_free_priors(
    faces: FaceTargets,
    grid: PointGrid,
    unmatched_mask: Tensor,
    assigned_mask: Tensor,
) -> Tensor:
    """Assign each face one of the four finest-level priors around its centre.

    In each of four rounds, every face that is still unmatched requests its
    next nearest prior. A free prior goes to the nearest face that requests it.

    Args:
        faces: The n faces of the batch.
        grid: The priors of one image.
        unmatched_mask: (n,) bool, the faces that need a prior.
        assigned_mask: (p,) bool, the batch's unavailable priors.

    Returns:
        (n,) flat prior indices. -1 where a face needs none, has no area, lies
        outside the input, or has all four unavailable.
    """
    candidates, squared_distances = _find_surrounding_priors(faces, grid)
    has_area = (faces.boxes[:, 2:] > faces.boxes[:, :2]).all(1)
    is_inside_input = squared_distances[:, 0] <= 1
    unmatched_mask = unmatched_mask & has_area & is_inside_input

    # A prior belongs to the request with the largest key. The priority's
    # integer part favours earlier rounds, and its fraction nearer faces.
    gt_indices = torch.arange(len(candidates), device=candidates.device)
    rounds = torch.arange(_CANDIDATE_COUNT, device=candidates.device)
    priorities = _CANDIDATE_COUNT - rounds + 1 / (2 + squared_distances)
    request_keys = pack_argmax_keys(priorities, gt_indices[:, None])
    # No request can exceed the key of an unavailable prior.
    best_keys = assigned_mask * torch.iinfo(torch.int64).max

    prior_indices = torch.full_like(gt_indices, -1)
    for flat_indices, keys in zip(candidates.T, request_keys.T, strict=True):
        active_keys = keys * unmatched_mask
        best_keys.scatter_reduce_(0, flat_indices, active_keys, 'amax')
        matched_mask = unmatched_mask & (best_keys[flat_indices] == keys)
        prior_indices = torch.where(matched_mask, flat_indices, prior_indices)
        unmatched_mask = unmatched_mask ^ matched_mask
    return prior_indices


def _find_surrounding_priors(
    faces: FaceTargets, grid: PointGrid
) -> tuple[Tensor, Tensor]:
    """Find the 2 x 2 priors of the finest level around each face's centre.

    Returns:
        Their (n, 4) flat indices, nearest first, and their (n, 4) squared
        distances from the centre, in strides.
    """
    level = grid.finest
    centres = (faces.boxes[:, :2] + faces.boxes[:, 2:]) / 2
    centres = (centres - grid.origins[level]) / grid.strides[level]

    # A cell is a prior's column and row on this level.
    last_cell = grid.sizes[level] - 1
    top_left_cells = centres.floor().long().minimum(last_cell - 1).clamp(min=0)
    corners = torch.arange(_CANDIDATE_COUNT, device=centres.device)
    cell_offsets = torch.stack((corners % 2, corners // 2), 1)
    cells = (top_left_cells[:, None] + cell_offsets).minimum(last_cell)

    squared_distances = (cells - centres[:, None]).square().sum(2)
    squared_distances, order = squared_distances.sort(dim=1, stable=True)
    columns, rows = cells.unbind(2)
    level_indices = (rows * grid.sizes[level, 0] + columns).gather(1, order)
    level_starts = faces.images * len(grid.points) + grid.starts[level]
    return level_starts[:, None] + level_indices, squared_distances
