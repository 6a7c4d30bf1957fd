"""From result sets to a directory with the page and its plots."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from mmfacedet.errors import InputError
from mmfacedet.formats.published_curves import PublishedCurve, find_curve_files
from mmfacedet.media.output_directory import OutputDirectory
from mmfacedet.report.analysis import BenchmarkMetrics, analyse_benchmark
from mmfacedet.report.benchmarks import (
    Benchmark,
    find_in_data_root,
    load_fddb,
    load_widerface,
)
from mmfacedet.report.figure_files import encode_figure
from mmfacedet.report.labelled import load_labelled
from mmfacedet.report.markup import build_document
from mmfacedet.report.page import build_section
from mmfacedet.report.plots import SCREEN_DPI, draw_plots
from mmfacedet.report.published import (
    DEFAULT_DIRECTORIES,
    load_published_methods,
    validate_curve_directories,
)
from mmfacedet.report.published_plot import plot_among_published
from mmfacedet.report.sources import sort_sources

MAX_GALLERY = 500


class Report(NamedTuple):
    """The files that were written, and each benchmark's numbers."""

    page: Path
    plots: list[Path]
    findings: dict[str, BenchmarkMetrics]


def write_report(
    results: Sequence[str | Path],
    output_directory: str | Path,
    *,
    widerface: str | Path | None = None,
    fddb: str | Path | None = None,
    labelled: str | Path | None = None,
    classes: Sequence[str] | None = None,
    data_format: str | None = None,
    published: Sequence[str | Path] | None = None,
    vector_formats: Sequence[str] = (),
    names: Sequence[str] | None = None,
    recall: float = 0.8,
    gallery: int = 12,
    partial: bool = False,
    overwrite: bool = False,
) -> Report:
    """Write ``report.html`` and the plots that it embeds.

    Args:
        results: WIDER FACE submission directories, FDDB detection files and
            JSON results. Each benchmark's first is the others' baseline.
        output_directory: Where to write; made if missing.
        widerface: That benchmark's data root.
        fddb: That benchmark's data root.
        labelled: A data set in any format that ``data check`` reads.
        classes: Its classes that are faces; by default selected by name.
        data_format: Selects among its formats.
        published: Directories with published curves; by default those in
            the data roots.
        vector_formats: Also save each plot in these, ``pdf`` or ``svg``.
        names: One for each of ``results``.
        recall: The fraction of the faces to find a threshold for.
        gallery: The most crops in each gallery.
        partial: Accept missing images, and score those that all sets share.
        overwrite: Also replace files that are not from an earlier report.
    """
    if not 0 < recall <= 1:
        raise InputError(
            f'--recall is a fraction such as 0.9, not {recall:g}.'
        )
    if not 0 <= gallery <= MAX_GALLERY:
        raise InputError(f'--gallery is 0 to {MAX_GALLERY}, not {gallery}.')
    directory = OutputDirectory(output_directory, overwrite)
    page = directory.root / 'report.html'
    if page.parent.is_file() or page.parent.suffix.lower() == '.html':
        raise InputError(
            f'{page.parent}: give a directory, for {page.name} and the plots.'
        )
    directory.check_replaceable([page])
    input_roots = {'widerface': widerface, 'fddb': fddb, 'labelled': labelled}
    roots = {
        key: root for key, root in input_roots.items() if root is not None
    }

    loaders: dict[str, Callable[..., Benchmark]] = {
        'widerface': load_widerface,
        'fddb': load_fddb,
        'labelled': functools.partial(
            load_labelled, classes=classes, data_format=data_format
        ),
    }
    sources_by_key = sort_sources(results, names, roots)
    curve_directories = [Path(path).expanduser() for path in published or ()]
    validate_curve_directories(curve_directories, list(sources_by_key))

    findings, sections, files = {}, [], {}
    for key, sources in sources_by_key.items():
        benchmark = loaders[key](sources, roots[key], partial)
        curves = _load_curves(benchmark, roots[key], curve_directories)
        findings[key] = analyse_benchmark(benchmark, recall, curves)
        figures = draw_plots(findings[key])
        if curves:
            figures['published'] = plot_among_published(benchmark, curves)
        plots = {}
        for name, figure in figures.items():
            plots[name] = encode_figure(figure, 'png', SCREEN_DPI)
            files[page.with_name(f'{key}_{name}.png')] = plots[name]
            for suffix in vector_formats:
                path = page.with_name(f'{key}_{name}.{suffix}')
                files[path] = encode_figure(figure, suffix)
        sections.append(build_section(findings[key], plots, gallery))

    # Only now, so that faulty input leaves an earlier report as it was.
    html = build_document('Face detection report', sections)
    directory.write_files({page: html.encode(), **files})
    return Report(page, list(files), findings)


def _load_curves(
    benchmark: Benchmark, root: str | Path, directories: Sequence[Path]
) -> Sequence[PublishedCurve]:
    """Read the published curves, and note omissions in ``benchmark``."""
    if benchmark.key not in DEFAULT_DIRECTORIES:
        return ()
    defaults = [
        find_in_data_root(root, relative_path)
        for relative_path in DEFAULT_DIRECTORIES[benchmark.key]
    ]
    has_curves = any(find_curve_files(x, benchmark.key) for x in directories)
    curves, notes = load_published_methods(
        benchmark.key,
        directories if has_curves else defaults,
        benchmark.is_partial,
    )
    benchmark.notes.extend(notes)
    return curves
