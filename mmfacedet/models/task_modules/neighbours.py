"""Finds each face's nearest neighbours, without comparing all pairs."""

import torch
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor

from mmfacedet.models.task_modules.sort_keys import pack_sort_keys


def find_nearest_neighbours(
    boxes: Tensor, images: Tensor, count: int
) -> Tensor:
    """List for each face the others of its image that overlap it most.

    Boxes are first expanded by a quarter of their size on each side, since a
    prediction can overlap a face that its target does not. A sweep along x
    compares only faces whose x ranges intersect.

    Args:
        boxes: (n, 4) corners in pixels, n > 0.
        images: (n,) the image of each.
        count: The most neighbours to list.

    Returns:
        (n, count) indices into ``boxes``, closest first and padded with -1.
    """
    margin = (boxes[:, 2:] - boxes[:, :2]) / 4
    expanded = boxes + torch.cat((-margin, margin), 1)
    # Keys order by image first, so that one sweep serves the batch.
    spans = pack_sort_keys(images[:, None], expanded[:, ::2].float())
    lefts, order = spans[:, 0].sort(stable=True)
    position = torch.arange(len(boxes), device=boxes.device)
    pair_counts = torch.searchsorted(lefts, spans[order, 1]) - position - 1
    pair_counts = pair_counts.clamp(min=0)
    first = torch.repeat_interleave(pair_counts)
    step = torch.arange(len(first), device=boxes.device)
    second = step + (position + 1 + pair_counts - pair_counts.cumsum(0))[first]

    tops, bottoms = expanded[order, 1], expanded[order, 3]
    intersect_mask = (tops[first] < bottoms[second]) & (
        tops[second] < bottoms[first]
    )
    pairs = order[torch.stack((first, second))[:, intersect_mask]]
    face, other = torch.cat((pairs, pairs.flip(0)), 1)
    overlap = bbox_overlaps(expanded[face], expanded[other], is_aligned=True)
    ranking = pack_sort_keys(face, -overlap.float()).argsort(stable=True)
    face, other = face[ranking], other[ranking]
    rank = torch.arange(len(face), device=boxes.device)
    rank = rank - torch.searchsorted(face, face)
    # The spare last column takes all that rank too low.
    neighbours = position.new_full((len(boxes), count + 1), -1)
    neighbours[face, rank.clamp(max=count)] = other
    return neighbours[:, :count]
