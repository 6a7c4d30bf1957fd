"""YOLOv5's choice of positive anchors, for all levels in one pass."""

from typing import NamedTuple

import torch
from torch import Tensor


class AnchorMatches(NamedTuple):
    """Pairs of a face and a prior, as (p,) int64 indices.

    ``cell`` is (p, 2): column and row in the level's map.
    """

    face: Tensor
    level: Tensor
    anchor: Tensor
    cell: Tensor


def match_anchors(
    boxes: Tensor,
    anchors: Tensor,
    strides: Tensor,
    grids: Tensor,
    max_ratio: float = 4.0,
    neighbour_threshold: float = 0.5,
) -> AnchorMatches:
    """Give each face the anchors of about its size, in up to three cells.

    The cells are the one that holds the face's centre and its nearer
    neighbour along each axis. Unlike in YOLOv5, a face that no anchor fits
    takes the closest one rather than being trained as background.

    Args:
        boxes: (n, 4) corners in input pixels.
        anchors: (levels, a, 2) widths and heights in input pixels.
        strides: (levels,) in input pixels.
        grids: (levels, 2) columns and rows of each map.
        max_ratio: Neither side may differ from the anchor's by this factor.
        neighbour_threshold: A neighbour counts if the centre is nearer to it
            than this, in cells.
    """
    sizes = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1e-3)
    ratios = sizes[:, None, None] / anchors
    max_ratios = ratios.maximum(1 / ratios).amax(3)
    size_mask = (max_ratios < max_ratio) | (
        max_ratios == max_ratios.amin((1, 2), keepdim=True)
    )

    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2 / strides[:, None]
    centre_cells = centres.floor().clamp(min=0).minimum(grids - 1)
    offsets = centres - centre_cells - 0.5
    neighbour_cells = centre_cells + offsets.sign()
    valid_mask = (
        (offsets.abs() > 0.5 - neighbour_threshold)
        & (neighbour_cells >= 0)
        & (neighbour_cells < grids)
    )
    # (n, levels, 3, 2): the centre cell, and its neighbours in x and in y.
    shift_mask = torch.eye(3, dtype=torch.bool, device=boxes.device)[:, 1:]
    cells = torch.where(
        shift_mask, neighbour_cells[:, :, None], centre_cells[:, :, None]
    )
    valid_mask = (valid_mask[:, :, None] | ~shift_mask).all(3)

    match_mask = size_mask[..., None] & valid_mask[:, :, None]
    face, level, anchor, shift = match_mask.nonzero(as_tuple=True)
    return AnchorMatches(face, level, anchor, cells[face, level, shift].long())
