import json

import pytest

from benchmarks import loader, race, step
from benchmarks.upstream import to_upstream_config
from mmfacedet.cli import main
from mmfacedet.config.loading import iterate_dicts
from mmfacedet.engine import load_config
from tests.commands import needs_profiler


def run_benchmark(capsys, name, *args):
    words = [name, *map(str, args), '--json']
    assert main(words, 'benchmarks', [name]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize('name', ['adyolov5_face', 'gcsem_a_b'])
def test_to_upstream_config_keeps_network_and_replaces_custom_parts(name):
    actual = load_config(name)
    upstream = to_upstream_config(actual)
    assert upstream.model.backbone == actual.model.backbone
    assert upstream.model.neck == actual.model.neck
    parts = upstream.model, upstream.train_dataloader.dataset.pipeline
    types = [
        node.get('type', '') for part in parts for node in iterate_dicts(part)
    ]
    assert 'Mosaic' in types
    assert not [
        type_name
        for type_name in types
        if 'Face' in type_name or 'ATW' in type_name
    ]


@needs_profiler
def test_train_benchmark_reports_less_memory_than_upstream(real_data, capsys):
    report = run_benchmark(
        *(capsys, 'train', '--data-root', real_data / 'widerface-mini'),
        *('--parts', 'loader', 'crowd', '--batches', 1, '--batch-size', 1),
    )
    crowd = report['crowd_step']
    assert crowd['ours']['peak_mb'] < crowd['stock']['peak_mb']


def test_train_benchmark_computes_ratios_from_known_measurements(
    toy_root, capsys, monkeypatch
):
    rates = dict(ours=120, stock=30, stock_cached=60)
    steps = dict(
        ours=dict(seconds=2, peak_mb=100), stock=dict(seconds=10, peak_mb=800)
    )
    monkeypatch.setattr(loader, 'compare_loaders', lambda *_: rates)
    monkeypatch.setattr(step, 'compare_on_crowds', lambda *_: steps)
    report = run_benchmark(
        capsys, 'train', '--data-root', toy_root, '--parts', 'loader', 'crowd'
    )
    assert report['loader_ratio'] == 4
    assert report['loader_ratio_cached'] == 2
    assert report['crowd_step_ratio'] == 5
    assert report['crowd_memory_share'] == 1 / 8


def test_race_stops_at_first_run_that_reaches_upstream_ap(
    toy_root, capsys, monkeypatch
):
    scores = iter([0.3, 0.1, 0.29, 0.31])

    def run(cfg, seconds, judge):
        return {'widerface/hard': next(scores), 'cpu_seconds': seconds}

    monkeypatch.setattr(race, '_train_and_test', run)
    report = run_benchmark(capsys, 'race', '--data-root', toy_root)
    assert [r['cpu_seconds'] for r in report['ours']] == [112.5, 225, 450]
    assert report['time_share'] == 1 / 4
