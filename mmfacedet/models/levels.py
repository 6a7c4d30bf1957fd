"""Joins the maps of a feature pyramid's levels."""

from collections.abc import Sequence

import torch
from torch import Tensor


def flatten_levels(levels: Sequence[Tensor]) -> Tensor:
    """Join (batch, c, h, w) maps into (batch, priors, c) float32."""
    rows = [level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels]
    return torch.cat(rows, 1).float()
