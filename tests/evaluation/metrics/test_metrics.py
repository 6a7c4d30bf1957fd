import pytest
import torch

import mmfacedet.evaluation.metrics  # noqa: F401

# isort: split
from mmdet.structures.bbox import HorizontalBoxes
from mmyolo.registry import METRICS

from mmfacedet.errors import InputError
from mmfacedet.evaluation.metrics import base
from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.formats.fddb import read_detections
from mmfacedet.formats.widerface_submission import read_submission
from tests.tiny_sets import (
    FDDB_NAMES,
    WIDER_APS,
    WIDER_DETECTIONS,
    make_detections,
    make_sample,
    write_fddb,
    write_wider_ground_truth,
)


@pytest.fixture
def log(monkeypatch):
    lines = []
    monkeypatch.setattr(
        base, 'print_log', lambda line, logger: lines.append(line)
    )
    return lines


def build(metric_type, **arguments):
    return METRICS.build({'type': metric_type, **arguments})


def score(metric, samples):
    metric.process(None, samples)
    return metric.evaluate(len(samples))


def wider_samples(**fields):
    return [
        make_sample(f'/data/images/{name}.jpg', actual, **fields)
        for name, actual in WIDER_DETECTIONS.items()
    ]


def test_widerface_scores_logs_and_writes(tmp_path, log, device):
    out = tmp_path / 'out'
    ground_truth = write_wider_ground_truth(tmp_path)
    metric = build('WiderFaceMetric', gt_dir=ground_truth, submission_dir=out)
    scores = score(metric, wider_samples(device=device, test_protocol='640'))
    assert scores == pytest.approx(
        {f'widerface/{subset}': ap for subset, ap in WIDER_APS.items()}
    )
    assert {type(value) for value in scores.values()} == {float}
    assert log == [
        'WIDER FACE AP: easy 100.00%, medium 50.00%, hard 55.56% (2 images); '
        'test protocol: 640'
    ]
    written = read_submission(out, metric.truth)
    assert evaluate_widerface(written, metric.truth).aps == metric.result.aps


def test_widerface_metric_adds_coco_scores_over_all_faces(tmp_path):
    metric = build(
        'WiderFaceMetric',
        gt_dir=write_wider_ground_truth(tmp_path),
        with_coco=True,
    )
    name, ground_truth = next(iter(metric.truth.items()))
    detections = make_detections([*ground_truth.boxes[0], 0.9])
    scores = score(metric, [make_sample(f'/images/{name}.jpg', detections)])
    recall = 1 / len(ground_truth.boxes)
    assert recall < 1
    assert scores['widerface/precision'] == 1
    assert scores['widerface/recall'] == pytest.approx(recall)
    assert scores['widerface/ap50'] == pytest.approx(recall, abs=0.01)


def test_widerface_metric_scores_subset_in_half_precision(tmp_path, log):
    first = wider_samples()[0]
    instances = first['pred_instances']
    first['pred_instances'] = {k: v.bfloat16() for k, v in instances.items()}
    metric = build(
        'WiderFaceMetric', gt_dir=write_wider_ground_truth(tmp_path)
    )
    assert score(metric, [first])['widerface/hard'] == pytest.approx(5 / 6)
    assert log[0].endswith('(partial: 1 of 2 images); test protocol: unknown')


def test_widerface_format_only_needs_no_ground_truth(tmp_path):
    metric = build(
        'WiderFaceMetric',
        gt_dir=tmp_path / 'missing',
        submission_dir=tmp_path,
        format_only=True,
    )
    assert score(metric, wider_samples()) == {}
    assert (tmp_path / '1--B/b.txt').read_text() == 'b\n0\n'


def test_widerface_metric_rejects_invalid_arguments_on_construction(tmp_path):
    with pytest.raises(InputError, match=r'eval_tools\.zip'):
        build('WiderFaceMetric', gt_dir=tmp_path)
    with pytest.raises(InputError, match='needs a submission_dir'):
        build('WiderFaceMetric', format_only=True)
    (tmp_path / 'event').mkdir()
    (tmp_path / 'event/a.txt').write_text('foreign')
    with pytest.raises(InputError, match='not written by mmfacedet'):
        build('WiderFaceMetric', format_only=True, submission_dir=tmp_path)


def test_widerface_metric_rejects_invalid_samples(tmp_path):
    metric = build(
        'WiderFaceMetric', gt_dir=write_wider_ground_truth(tmp_path)
    )
    with pytest.raises(InputError, match='has no image 0--A/b'):
        metric.process(None, [make_sample('0--A/b.jpg', make_detections())])
    with pytest.raises(FloatingPointError, match='NaN'):
        score(
            metric,
            [make_sample('0--A/a.jpg', make_detections([float('nan')] * 5))],
        )
    with pytest.raises(InputError, match='0--A/a twice'):
        score(metric, wider_samples() * 2)


def test_fddb_metric_returns_expected_rates(tmp_path, log):
    out = tmp_path / 'out'
    metric = build(
        'FDDBMetric', data_root=write_fddb(tmp_path), submission_dir=out
    )
    samples = [
        make_sample(
            f'/pics/{FDDB_NAMES[1]}.jpg', make_detections([0, 0, 9, 9, 0.5])
        ),
        make_sample(
            f'/pics/{FDDB_NAMES[0]}.jpg',
            make_detections([100, 40, 140, 100, 1]),
        ),
    ]
    # An ellipse fills a quarter of pi of its box; one face of two is found.
    assert score(metric, samples) == pytest.approx(
        {'fddb/discrete': 0.5, 'fddb/continuous': 0.785 / 2}, abs=0.005
    )
    assert 'partial: 2 of 10 images' in log[0]
    assert (out / 'DiscROC.txt').read_text() == '0.5 1 0.5\n0.5 0 1\n'
    written = read_detections(out / 'detections.txt', FDDB_NAMES)
    assert list(written) == FDDB_NAMES[:2]


@pytest.mark.parametrize('wrap', [torch.clone, HorizontalBoxes])
def test_coco_metric_returns_expected_scores(wrap, device):
    faces = torch.tensor([[0.0, 0, 9, 9], [20, 20, 29, 29]], device=device)
    samples = [
        make_sample(
            'a.jpg',
            make_detections([0, 0, 9, 9, 0.5], [20, 20, 29, 29, 0.75]),
            device,
            gt_instances={'bboxes': wrap(faces[:1])},
            ignored_instances={'bboxes': wrap(faces[1:])},
        ),
        make_sample(
            'b.jpg',
            make_detections([0, 0, 9, 9, 0.5]),
            device,
            gt_instances={'bboxes': wrap(faces[:0])},
        ),
    ]
    expected = dict(
        precision=0.5, recall=1, score_threshold=0.5, ap50=1, ap50_95=1
    )
    for order in (samples, samples[::-1]):
        assert score(build('FaceCocoMetric'), order) == pytest.approx(
            {f'coco/{key}': value for key, value in expected.items()}
        )


def test_coco_metric_rejects_samples_without_annotations():
    with pytest.raises(InputError, match='without annotations'):
        score(
            build('FaceCocoMetric'), [make_sample('a.jpg', make_detections())]
        )


def test_fddb_metric_rejects_foreign_detection_file(tmp_path):
    settings = dict(
        type='FDDBMetric',
        data_root=write_fddb(tmp_path),
        submission_dir=tmp_path,
    )
    (tmp_path / 'detections.txt').write_text('another detector')
    with pytest.raises(InputError, match=r'detections\.txt was not written'):
        METRICS.build(settings)
    assert METRICS.build(dict(settings, overwrite=True)).output.overwrite
