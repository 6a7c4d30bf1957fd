"""One benchmark's part of the page."""

from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

from matplotlib.colors import to_hex

from mmfacedet.evaluation import bootstrap
from mmfacedet.evaluation.coverage import describe_coverage
from mmfacedet.evaluation.thresholds import OperatingPoint
from mmfacedet.report.analysis import BenchmarkMetrics, Breakdown
from mmfacedet.report.gallery import PER_IMAGE, Tile, build_galleries
from mmfacedet.report.markup import (
    Content,
    build_element,
    build_image,
    build_table,
)
from mmfacedet.report.plots import COLOURS

# Each benchmark's title, what its figures are, and which faces count.
_WORDING = {
    'widerface': (
        'WIDER FACE',
        'Average precision',
        'Faces are those of the hard subset, which includes easy and medium. '
        'Detections on other annotated faces are neither right nor wrong.',
    ),
    'fddb': (
        'FDDB',
        'True positive rate at 1,000 false positives',
        'Faces are matched as for the discrete rate.',
    ),
    'labelled': (
        'Labelled images',
        "Average precision by COCO's protocol",
        'Faces are matched at IoU 0.5. Detections on ignored faces are '
        'neither right nor wrong.',
    ),
}
_METRIC_TITLES = {'ap50': 'AP50', 'ap50_95': 'AP50:95'}


def build_section(
    findings: BenchmarkMetrics, plots: Mapping[str, bytes], gallery_size: int
) -> Element:
    """Lay out the findings with their PNG ``plots`` and the galleries."""
    benchmark = findings.benchmark
    title, measure, faces = _WORDING[benchmark.key]
    first = benchmark.results[0]
    coverage = describe_coverage(first.images, first.total)
    return build_element(
        'section',
        build_element('h2', f'{title} ({coverage})'),
        *(build_element('p', note, kind='note') for note in benchmark.notes),
        build_element('h3', measure),
        _build_scores(findings),
        _embed_plot(plots['curves'], f'{title} curves'),
        *_build_protocols(findings),
        *_build_published(findings, plots),
        *_build_differences(findings),
        *_build_thresholds(findings, faces),
        *_build_recall(findings, plots),
        *_build_error_galleries(findings, gallery_size),
        id=benchmark.key,
    )


def _build_legend(findings: BenchmarkMetrics) -> list[Element]:
    """Name each result set, beside its colour in the plots."""
    swatches = (
        build_element(
            'span', kind='swatch', style=f'background: {to_hex(colour)}'
        )
        for colour in COLOURS
    )
    return [
        build_element('span', next(swatches), label, kind='name')
        for label in findings.benchmark.labels
    ]


def _embed_plot(png: bytes, description: str) -> Element:
    return build_image(png, 'png', alt=description, kind='plot')


def _build_scores(findings: BenchmarkMetrics) -> Element:
    results = findings.benchmark.results
    rows: list[list[Content]] = [
        [
            name,
            *(
                'no faces' if figure is None else f'{figure:.2%}'
                for figure in result.metrics.values()
            ),
            f'{len(result.matches.scores):,}',
        ]
        for name, result in zip(_build_legend(findings), results, strict=True)
    ]
    keys = [_METRIC_TITLES.get(key, key.title()) for key in results[0].metrics]
    return build_table(['Result set', *keys, 'Detections'], rows)


def _build_protocols(findings: BenchmarkMetrics) -> Iterator[Element]:
    benchmark = findings.benchmark
    yield build_element('h3', 'Test protocols')
    yield build_element(
        'p',
        'Scores depend on the test size, and a high score threshold lowers '
        'them. The lowest score is read from the detections.',
    )
    rows: list[list[Content]] = []
    for index, name in enumerate(_build_legend(findings)):
        record = benchmark.records[index]
        rows.append(
            [
                name,
                record.model if record else 'not recorded',
                benchmark.describe_protocol(index),
                f'{benchmark.results[index].matches.scores.min():.3g}',
            ]
        )
    head = ['Result set', 'Model', 'Protocol', 'Lowest score']
    yield build_table(head, rows, labels=3)


def _build_published(
    findings: BenchmarkMetrics, plots: Mapping[str, bytes]
) -> Iterator[Element]:
    if not findings.published:
        return
    yield build_element('h3', 'Among published methods')
    yield build_element(
        'p',
        'The published curves do not record their test protocols, which may '
        'include several scales and flips.',
    )
    yield _embed_plot(plots['published'], 'Curves among published methods')


def _build_differences(findings: BenchmarkMetrics) -> Iterator[Element]:
    names = _build_legend(findings)
    if len(names) == 1:
        return
    yield build_element('h3', 'Is the difference real?')
    yield build_element(
        'p',
        f'Points gained over {findings.benchmark.labels[0]}, with the '
        f'{bootstrap.CONFIDENCE:.0%} interval of {bootstrap.RESAMPLES:,} '
        'paired resamples of the images. It covers the choice of test images, '
        'not the luck of a training seed.',
    )
    rows: list[list[Content]] = []
    for name, differences in zip(names, findings.differences, strict=True):
        for position, (key, gain) in enumerate(differences.items()):
            verdict = build_element('span', gain.verdict, kind=gain.verdict)
            label = '' if position else name
            rows.append([label, key, gain.points, gain.interval, verdict])
    head = ['Result set', 'Figure', 'Difference', 'Interval', 'Verdict']
    yield build_table(head, rows, labels=2)


def _build_thresholds(
    findings: BenchmarkMetrics, faces: str
) -> Iterator[Element]:
    yield build_element('h3', 'Thresholds')
    yield build_element(
        'p',
        'Keep the detections that score at least the threshold, on the '
        "detector's own scale. The count error is the mean absolute "
        f'difference between detections and faces in an image. {faces}',
    )
    recall_label = f'{100 * findings.target_recall:g}% recall'
    rows: list[list[Content]] = []
    for name, best in zip(
        _build_legend(findings), findings.thresholds, strict=True
    ):
        rows += [
            [name, 'best F1', *_format_operating_point(best.f1)],
            ['', 'counting', *_format_operating_point(best.counting)],
            ['', recall_label, *_format_operating_point(best.recall)],
        ]
    head = ['Result set', 'For', 'Threshold', 'Precision', 'Recall', 'F1']
    yield build_table(
        [*head, 'False positives', 'Count error'], rows, labels=2
    )


def _format_operating_point(point: OperatingPoint | None) -> list[str]:
    if point is None:
        return ['never reached', *[''] * 5]
    return [
        repr(point.threshold),
        *(f'{v:.1%}' for v in (point.precision, point.recall, point.f1)),
        f'{point.false_positives:,}',
        f'{point.count_error:.2f}',
    ]


def _build_recall(
    findings: BenchmarkMetrics, plots: Mapping[str, bytes]
) -> Iterator[Element]:
    if not findings.attributes:
        return
    yield build_element('h3', 'Which faces are found')
    yield build_element(
        'p',
        "Recall at each set's threshold of best F1. Pale bars and bracketed "
        'figures keep every detection: a lower threshold gains no more than '
        "that. Size is the face's height in the original image.",
    )
    yield _embed_plot(
        plots['recall'], f'Recall by {", ".join(findings.attributes)}'
    )
    yield _build_recall_table(findings, list(findings.attributes.values()))
    if findings.events:
        yield _embed_plot(plots['events'], 'Recall by event')
        yield build_element(
            'details',
            build_element('summary', 'Recall by event, as a table'),
            _build_recall_table(findings, [findings.events]),
        )


def _build_recall_table(
    findings: BenchmarkMetrics, parts: Sequence[Breakdown]
) -> Element:
    rows: list[list[Content]] = []
    for part in parts:
        for group, label in enumerate(part.labels):
            pairs = zip(
                part.recall.T[group], part.ceiling.T[group], strict=True
            )
            cells = [
                build_element(
                    'span',
                    f'{recall:.1%} ',
                    build_element('small', f'({ceiling:.1%})'),
                )
                for recall, ceiling in pairs
            ]
            rows.append([label, f'{part.faces[group]:,}', *cells])
    return build_table(['Group', 'Faces', *_build_legend(findings)], rows)


def _build_error_galleries(
    findings: BenchmarkMetrics, size: int
) -> Iterator[Element]:
    benchmark = findings.benchmark
    if not size or not benchmark.image_paths:
        return
    yield build_element('h3', 'Worst mistakes')
    yield build_element(
        'p',
        f"At each set's threshold of best F1, at most {PER_IMAGE} an image. "
        'Annotated faces are blue, detections orange, and the mistake is '
        'drawn thicker. A false positive may be a face that nobody annotated.',
    )
    for index, result in enumerate(benchmark.results):
        threshold = findings.thresholds[index].f1.threshold
        shown = build_galleries(benchmark, result.matches, threshold, size)
        for title, tiles in shown.items():
            figures = list(map(_build_figure, tiles)) or [
                build_element('p', 'None.')
            ]
            yield build_element(
                'details',
                build_element(
                    'summary', _build_legend(findings)[index], f': {title}'
                ),
                build_element('div', *figures, kind='gallery'),
                **({'open': ''} if index < 2 else {}),
            )


def _build_figure(tile: Tile) -> Element:
    caption = build_element(
        'figcaption',
        build_element('b', tile.cause),
        build_element('span', tile.details),
        build_element('small', tile.image),
    )
    return build_element(
        'figure', build_image(tile.jpeg, 'jpeg', alt=tile.cause), caption
    )
