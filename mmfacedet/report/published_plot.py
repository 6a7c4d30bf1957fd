"""Plots result sets among a benchmark's published curves."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mmfacedet.evaluation.fddb import FALSE_POSITIVES, FDDBResult
from mmfacedet.evaluation.widerface import WiderFaceResult
from mmfacedet.formats.published_curves import PublishedCurve
from mmfacedet.report.benchmarks import Benchmark
from mmfacedet.report.labels import truncate_label
from mmfacedet.report.plots import COLOURS, create_panels
from mmfacedet.report.published import compute_published_score

_PALETTE = colormaps['Dark2']
# Solid lines are for the result sets.
_LINE_STYLES = ('--', '-.', ':', (0, (8, 2)), (0, (4, 1, 1, 1, 1, 1)))
_PANEL_HEIGHT, _LEGEND_ROW_HEIGHT = 4.2, 0.17


def plot_among_published(
    benchmark: Benchmark, published: Sequence[PublishedCurve]
) -> Figure:
    """Draw one panel for each metric, with a legend sorted by score."""
    metrics = list(benchmark.results[0].metrics)
    is_fddb = benchmark.key == 'fddb'
    names = sorted({curve.name for curve in published})
    column_count = 3 if is_fddb else 2
    row_count = math.ceil((len(names) + len(benchmark.results)) / column_count)
    figure, panels = create_panels(
        len(metrics), _PANEL_HEIGHT + row_count * _LEGEND_ROW_HEIGHT
    )
    for axes, metric in zip(panels, metrics, strict=True):
        entries = [
            (curve, _get_published_style(names.index(curve.name)))
            for curve in published
            if curve.metric == metric
        ]
        for index, source in enumerate(benchmark.sources):
            points = _get_points(benchmark.results[index], metric)
            style = {'color': COLOURS[index], 'linewidth': 2.5, 'zorder': 3}
            entries.append(
                (PublishedCurve(source.name, metric, *points), style)
            )
        _draw_ranked_curves(axes, entries, column_count)
        if is_fddb:
            axes.axvline(FALSE_POSITIVES, color='grey', linestyle=':')
            axes.set(xlabel='False positives', xlim=(0, 2 * FALSE_POSITIVES))
        else:
            axes.set(xlabel='Recall', xlim=(0, 1))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(metric.title())
    panels[0].set_ylabel('True positive rate' if is_fddb else 'Precision')
    return figure


def _get_published_style(index: int) -> dict[str, Any]:
    style_index, colour_index = divmod(index, _PALETTE.N)
    return {
        'color': _PALETTE(colour_index),
        'linestyle': _LINE_STYLES[style_index % len(_LINE_STYLES)],
        'linewidth': 1.1,
    }


def _get_points(result: object, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a result's ``x`` and ``y``, as in ``PublishedCurve``."""
    if isinstance(result, FDDBResult):
        return result.false_positives, getattr(result, metric)
    assert isinstance(result, WiderFaceResult)
    return result.curves[metric].recall, result.curves[metric].precision


def _draw_ranked_curves(
    axes: Axes,
    entries: Sequence[tuple[PublishedCurve, dict[str, Any]]],
    column_count: int,
) -> None:
    lines, labels = [], []
    for curve, style in sorted(
        entries, key=lambda entry: -compute_published_score(entry[0])
    ):
        # Precision is 0 at the thresholds that no detection reaches.
        visible = curve.y > 0
        lines += axes.plot(curve.x[visible], curve.y[visible], **style)
        score = 100 * compute_published_score(curve)
        labels.append(f'{score:.1f} {truncate_label(curve.name, 22)}')
    legend = axes.legend(
        lines,
        labels,
        loc='upper center',
        bbox_to_anchor=(0.5, -0.14),
        ncols=column_count,
        fontsize=8,
        columnspacing=0.8,
        frameon=False,
    )
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_parse_math(False)
        if line.get_linestyle() == '-':
            text.set_fontweight('bold')
