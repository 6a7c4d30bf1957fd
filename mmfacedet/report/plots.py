"""The report's plots.

Figures are made without pyplot, so no window or global state is involved.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from mmfacedet.evaluation.coverage import describe_coverage
from mmfacedet.evaluation.fddb import FALSE_POSITIVES, FDDBResult
from mmfacedet.evaluation.widerface import WiderFaceResult
from mmfacedet.formats.widerface_truth import SUBSETS
from mmfacedet.report.analysis import BenchmarkMetrics, Breakdown
from mmfacedet.report.coco_result import RECALL_LEVELS, CocoReportResult
from mmfacedet.report.labels import truncate_label

_WIDTH, SCREEN_DPI = 12, 120
_PALETTE = colormaps['tab20']
#: The strong colours first, then their pale twins.
COLOURS = [_PALETTE(i) for i in (*range(0, 20, 2), *range(1, 20, 2))]
_PALE = 0.3
# Each panel's IoU threshold, and its index among COCO's ten.
_COCO_PANELS = ((0.5, 0), (0.75, 5))


def draw_plots(findings: BenchmarkMetrics) -> dict[str, Figure]:
    """Map ``curves``, ``recall`` and, for WIDER FACE, ``events`` to plots."""
    labels, results = findings.benchmark.labels, findings.benchmark.results
    wider = [r for r in results if isinstance(r, WiderFaceResult)]
    fddb = [r for r in results if isinstance(r, FDDBResult)]
    coco = [r for r in results if isinstance(r, CocoReportResult)]
    if wider:
        figures = {'curves': _plot_precision_recall(wider)}
    else:
        figures = {'curves': _plot_roc(fddb) if fddb else _plot_coco(coco)}
    if findings.attributes:
        figures['recall'] = _plot_recall_bars(findings.attributes)
    if findings.events:
        figures['events'] = _plot_event_recall(findings.events)
    # A plot travels without its page, so it names the sets and the images.
    coverage = describe_coverage(results[0].images, results[0].total)
    for figure in figures.values():
        _add_legend(figure, labels, coverage)
    return figures


def _plot_precision_recall(results: Sequence[WiderFaceResult]) -> Figure:
    figure, panels = create_panels(len(SUBSETS), 3.9)
    for axes, subset in zip(panels, SUBSETS, strict=True):
        for index, result in enumerate(results):
            curve = result.curves[subset]
            seen = curve.recall > 0
            label = f'AP {curve.ap:.2%}' if curve.faces else 'no faces'
            _draw_curve(
                axes, curve.recall[seen], curve.precision[seen], index, label
            )
        axes.set(title=subset.title(), xlabel='Recall', xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc='lower left', fontsize=9, ncols=1 + len(results) // 11)
    panels[0].set_ylabel('Precision')
    return figure


def _plot_roc(results: Sequence[FDDBResult]) -> Figure:
    figure, panels = create_panels(2, 4.2)
    for axes, rate in zip(panels, ('discrete', 'continuous'), strict=True):
        for index, result in enumerate(results):
            errors, rates = result.false_positives, getattr(result, rate)
            label = f'rate {result.metrics[rate]:.2%}'
            _draw_curve(axes, np.r_[0, errors], np.r_[0, rates], index, label)
        axes.axvline(FALSE_POSITIVES, color='grey', linestyle=':')
        axes.set(
            title=rate.title(),
            xlabel='False positives',
            xlim=(0, 2 * FALSE_POSITIVES),
        )
        axes.legend(
            loc='lower right', fontsize=9, ncols=1 + len(results) // 11
        )
    panels[0].set_ylabel('True positive rate')
    return figure


def _plot_coco(results: Sequence[CocoReportResult]) -> Figure:
    figure, panels = create_panels(2, 4.2)
    for axes, (iou, iou_index) in zip(panels, _COCO_PANELS, strict=True):
        for index, result in enumerate(results):
            precision = result.precision[iou_index]
            reached = precision > 0
            label = f'AP {precision.mean():.2%}'
            _draw_curve(
                axes, RECALL_LEVELS[reached], precision[reached], index, label
            )
        axes.set(title=f'IoU {iou}', xlabel='Recall', xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc='lower left', fontsize=9, ncols=1 + len(results) // 11)
    panels[0].set_ylabel('Precision')
    return figure


def _draw_curve(
    axes: Axes, x: np.ndarray, y: np.ndarray, index: int, label: str
) -> None:
    axes.plot(
        x,
        y,
        color=COLOURS[index],
        label=f'{index + 1}. {label}',
        # A detector with one score has a curve of one point.
        marker='o' if len(np.unique(np.c_[x, y], axis=0)) == 1 else '',
    )


def _plot_recall_bars(breakdowns: Mapping[str, Breakdown]) -> Figure:
    """Give size the first row, and the attributes the second."""
    keys = list(breakdowns)
    layout = [[keys[0]] * max(len(keys) - 1, 1)]
    layout += [keys[1:]] if keys[1:] else []
    figure = _create_figure(3 * len(layout))
    panels = figure.subplot_mosaic(layout, sharey=True)  # type: ignore[arg-type]
    for key, part in breakdowns.items():
        axes, x_positions = panels[key], np.arange(len(part.labels))
        width = 0.8 / len(part.recall)
        for index, recall in enumerate(part.recall):
            x, colour = (
                x_positions - 0.4 + (index + 0.5) * width,
                COLOURS[index],
            )
            axes.bar(x, part.ceiling[index], width, color=colour, alpha=_PALE)
            axes.bar(x, recall, width, color=colour)
        wrap = 20 if key == keys[0] else 10
        ticks = [textwrap.fill(label, wrap) for label in part.labels]
        axes.set_xticks(x_positions, ticks)
        axes.set_title(f'Recall by {key}')
        _format_percent_axis(axes)
        axes.grid(False, axis='x')
    return figure


def _plot_event_recall(events: Breakdown) -> Figure:
    figure, [axes] = create_panels(1, 5)
    x_positions = np.arange(len(events.labels))
    for index, recall in enumerate(events.recall):
        axes.plot(x_positions, recall, 'o', color=COLOURS[index], markersize=5)
    ticks = list(map(truncate_label, events.labels))
    axes.set_xticks(
        x_positions, ticks, rotation=90, fontsize=8, parse_math=False
    )
    axes.set(title='Recall by event', xlim=(-1, len(x_positions)))
    return figure


def _create_figure(height: float) -> Figure:
    return Figure((_WIDTH, height), SCREEN_DPI, layout='constrained')


def create_panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = _create_figure(height)
    panels = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    for axes in panels:
        _format_percent_axis(axes)
    return figure, panels


def _format_percent_axis(axes: Axes) -> None:
    axes.set(ylim=(0, 1.02), axisbelow=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=_PALE)
    axes.spines[['top', 'right']].set_visible(False)


def _add_legend(figure: Figure, labels: Sequence[str], title: str) -> None:
    columns = min(len(labels), 3)
    rows = 1 + math.ceil(len(labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.22 * rows)
    legend = figure.legend(
        [Patch(color=colour) for colour in COLOURS[: len(labels)]],
        list(map(truncate_label, labels)),
        title=title,
        loc='outside lower center',
        ncols=columns,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
