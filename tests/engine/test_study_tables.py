import csv
import io

import pytest

from mmfacedet.engine.study import tables
from mmfacedet.engine.study.summary import summarise_scores


def make_runs(*values):
    return [{'widerface/hard': value} for value in values]


def make_row(name, runs, baseline_runs=()):
    return dict(
        config=name,
        seeds=list(range(len(runs))),
        metrics=summarise_scores(runs, baseline_runs),
        parameters=1_500_000,
        gflops=2.0,
        latency_ms=3.0,
    )


@pytest.mark.parametrize(
    ('values', 'difference', 'exceeds_spread'),
    [
        ((0.52, 0.54, 0.56), 0.03, False),
        ((0.53, 0.54, 0.55), 0.03, True),
        ((0.46, 0.47, 0.48), -0.04, True),
        ((0.9,), 0.39, None),
    ],
)
def test_summarise_scores_compares_difference_with_both_deviations(
    values, difference, exceeds_spread
):
    baseline = make_runs(0.495, 0.51, 0.525)
    [summary] = summarise_scores(make_runs(*values), baseline).values()
    assert summary['difference'] == pytest.approx(difference)
    assert summary['exceeds_spread'] is exceeds_spread


def test_format_markdown_shows_spread_difference_and_missing_runs():
    baseline = make_runs(0.49, 0.5, 0.51)
    rows = [
        make_row('4ac_a', baseline),
        make_row('b|c', make_runs(0.58, 0.6, 0.62), baseline),
        make_row('d', [], baseline),
    ]
    assert tables.format_markdown(rows, '').splitlines()[2:5] == [
        '| 4ac_a | 3 | 50.0 ± 1.0 | 1.50 | 2.00 | 3.0 |',
        r'| b\|c | 3 | 60.0 ± 2.0 (+10.0\*) | 1.50 | 2.00 | 3.0 |',
        '| d | 0 | - | 1.50 | 2.00 | 3.0 |',
    ]


def test_latex_and_csv_keep_config_name_as_text():
    rows = [make_row(r'=a_\b&', make_runs(0.5))]
    assert r'=a\_\textbackslash{}b\& & 1 & 50.0 &' in tables.format_latex(
        rows, ''
    )
    [record] = csv.DictReader(io.StringIO(tables.format_csv(rows)))
    assert record['config'] == r'./=a_\b&'
    assert record['widerface/hard_mean'] == '0.5'
