"""Finds the priors inside a box from its corners, without testing them all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmfacedet.errors import InputError

# Face-prior pairs per chunk, at about 200 bytes each. A CPU is fastest when a
# chunk fits its cache, an accelerator with few kernel launches.
CPU_PAIRS = 1 << 16
ACCELERATOR_PAIRS = 1 << 19


class PointGrid(NamedTuple):
    """One image's point priors, indexed level by level and row by row.

    Attributes:
        points: (p, 2) float32 x, y in input pixels.
        point_strides: (p, 2) float32, along x and y.
        origins: (levels, 2) x, y of each level's first point.
        strides: (levels, 2) float32.
        sizes: (levels, 2) int64 columns and rows.
        starts: (levels,) int64 index of each level's first point.
        finest: The level with the smallest stride.
    """

    points: Tensor
    point_strides: Tensor
    origins: Tensor
    strides: Tensor
    sizes: Tensor
    starts: Tensor
    finest: int

    @classmethod
    def from_priors(cls, priors: Tensor) -> 'PointGrid':
        """Read (p, 4) rows of x, y, stride, stride; syncs the device."""
        if priors.shape[1] != 4:
            raise InputError(
                f'priors have shape {tuple(priors.shape)}, not (p, 4); '
                'make them with with_stride=True'
            )
        priors = priors.float()
        rows = priors.cpu().numpy()
        x_strides = rows[:, 2]
        stride_changes = np.flatnonzero(x_strides[1:] != x_strides[:-1]) + 1
        starts = [0, *stride_changes.tolist()]
        sizes = [_infer_level_size(r) for r in np.split(rows, stride_changes)]
        first_priors = priors[starts]
        return cls(
            points=priors[:, :2],
            point_strides=priors[:, 2:],
            origins=first_priors[:, :2],
            strides=first_priors[:, 2:],
            sizes=torch.tensor(sizes, device=priors.device),
            starts=torch.tensor(starts, device=priors.device),
            finest=int(x_strides[starts].argmin()),
        )

    def find_windows(self, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Find the priors strictly inside (n, 4) corner boxes in pixels.

        On each level they form a rectangle, the box's *window*.

        Returns:
            The (n, levels) index of each window's top left prior, and its
            (n, levels, 2) numbers of columns and rows, which may be 0.
        """
        # (n, 2, levels, 2): both corners as a fractional column and row.
        corners = (boxes.view(-1, 2, 1, 2) - self.origins) / self.strides
        top_left, bottom_right = corners.unbind(1)
        first_cells = (top_left.floor().long() + 1).clamp(min=0)
        end_cells = bottom_right.ceil().long().minimum(self.sizes)
        columns, rows = first_cells.unbind(2)
        top_left_indices = self.starts + rows * self.sizes[:, 0] + columns
        return top_left_indices, (end_cells - first_cells).clamp(min=0)


def expand_runs(lengths: Tensor) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """List the elements of runs with (n, m) lengths, in chunks of whole rows.

    For example, the lengths ``[[2, 0], [1, 1]]`` give the run indices
    ``[0, 0, 2, 3]`` and the offsets ``[0, 1, 0, 0]``. A chunk has at most
    ``CPU_PAIRS`` or ``ACCELERATOR_PAIRS`` elements, unless one row has more.
    The device is synchronised once.

    Yields:
        The chunk's rows; each element's run, as an index into those rows'
        flattened lengths; and its offset in that run. No chunk is empty.
    """
    max_count = CPU_PAIRS if lengths.is_cpu else ACCELERATOR_PAIRS
    cumulative_counts = lengths.sum(1).cumsum(0).cpu().numpy()
    start_row = previous_count = 0
    while start_row < len(cumulative_counts):
        limit = previous_count + max_count
        end_row = int(cumulative_counts.searchsorted(limit, 'right'))
        end_row = max(end_row, start_row + 1)
        count = int(cumulative_counts[end_row - 1]) - previous_count
        if count:
            run_lengths = lengths[start_row:end_row].flatten()
            run_starts = run_lengths.cumsum(0) - run_lengths
            runs = torch.repeat_interleave(run_lengths, output_size=count)
            positions = torch.arange(count, device=runs.device)
            offsets = positions - run_starts.index_select(0, runs)
            yield slice(start_row, end_row), runs, offsets
        start_row = end_row
        previous_count += count


def _infer_level_size(priors: np.ndarray) -> tuple[int, int]:
    """Return the columns and rows of one level's (p, 4) priors."""
    x, y, x_strides, y_strides = priors.T
    width = int((y == y[0]).sum())
    height = len(priors) // width
    extent = x[-1] - x[0], y[-1] - y[0]
    expected_extent = (width - 1) * x_strides[0], (height - 1) * y_strides[0]
    # The 1% allows for priors that were made in half precision.
    is_regular = np.allclose(extent, expected_extent, rtol=0.01, atol=0)
    if len(priors) % width or not is_regular:
        raise InputError(
            f'the {len(priors)} priors of stride {x_strides[0]:g} are not a '
            'grid in row order, as MlvlPointGenerator makes them'
        )
    return width, height
