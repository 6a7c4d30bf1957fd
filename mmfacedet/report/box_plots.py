"""Plots the sizes and positions of a data set's boxes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from mmfacedet.report.box_statistics import BoxStatistics

_BINS_PER_OCTAVE = 4
_COLOUR_MAP = 'viridis'


def plot_box_statistics(statistics: BoxStatistics) -> Figure:
    """Draw size, faces per image, width against height, and position."""
    figure = Figure((7.2, 5.8), layout='constrained')
    size_axes, count_axes, shape_axes, position_axes = figure.subplots(
        2, 2
    ).flat
    low, high = np.floor(
        np.log2([statistics.sides.min(), statistics.sides.max()])
    )
    # Each power of two is the centre of a bin.
    steps = np.arange(
        low * _BINS_PER_OCTAVE, (high + 1) * _BINS_PER_OCTAVE + 2
    )
    edges = 2 ** ((steps - 0.5) / _BINS_PER_OCTAVE)
    _draw_sizes(size_axes, statistics.sizes, edges)
    _draw_face_counts(count_axes, statistics.face_counts)
    _draw_shapes(shape_axes, statistics.sides, edges)
    _draw_positions(position_axes, statistics.count_by_position())
    for axes in (size_axes, count_axes):
        axes.spines[['top', 'right']].set_visible(False)
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def _draw_sizes(axes: Axes, sizes: np.ndarray, edges: np.ndarray) -> None:
    median = float(np.median(sizes))
    axes.hist(sizes, edges.tolist())
    axes.axvline(
        median, color='black', linestyle=':', label=f'median {median:.1f}'
    )
    axes.set_xscale('log', base=2)
    _format_pixel_axis(axes.xaxis)
    axes.set(
        title=f'Size of {len(sizes):,} faces',
        xlabel='Square root of the area (px)',
        ylabel='Faces',
    )
    axes.legend(frameon=False, fontsize=9, handlelength=1, borderaxespad=0)


def _draw_face_counts(axes: Axes, face_counts: np.ndarray) -> None:
    """Draw the bins 0, 1, 2-3, 4-7 and so on."""
    image_counts = np.bincount(np.frexp(face_counts)[1])
    labels = [
        f'{2 ** (index - 1)}-{2**index - 1}' if index > 1 else str(index)
        for index in range(len(image_counts))
    ]
    axes.bar(labels, image_counts)
    axes.tick_params('x', labelrotation=60, labelsize=8)
    axes.set(
        title=f'Faces in each of {len(face_counts):,} images',
        xlabel='Faces',
        ylabel='Images',
    )


def _draw_shapes(axes: Axes, sides: np.ndarray, edges: np.ndarray) -> None:
    counts = np.histogram2d(sides[:, 1], sides[:, 0], (edges, edges))[0]
    mesh = axes.pcolormesh(
        edges,
        edges,
        counts,
        cmap=_COLOUR_MAP,
        norm=LogNorm(1, max(counts.max(), 10)),
        rasterized=True,
    )
    axes.plot(edges, edges, color='grey', linestyle=':', linewidth=1)
    axes.loglog(base=2)
    _format_pixel_axis(axes.xaxis)
    _format_pixel_axis(axes.yaxis)
    axes.set(
        title='Width and height', xlabel='Width (px)', ylabel='Height (px)'
    )
    axes.figure.colorbar(mesh, label='Faces')


def _draw_positions(axes: Axes, counts: np.ndarray) -> None:
    image = axes.imshow(
        counts, _COLOUR_MAP, extent=(0, 1, 1, 0), aspect='auto', vmin=0
    )
    axes.set(
        title='Position of the centre',
        xlabel='x / image width',
        ylabel='y / image height',
    )
    axes.figure.colorbar(
        image, label='Faces', ticks=MaxNLocator(6, integer=True)
    )


def _format_pixel_axis(axis: Axis) -> None:
    axis.set_major_formatter(StrMethodFormatter('{x:g}'))
    axis.set_minor_locator(NullLocator())
