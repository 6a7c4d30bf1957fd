"""``report`` with labelled data, protocol records and published curves."""

import json
import re
from pathlib import Path

import cv2
import pytest
from scipy.io import savemat

from mmfacedet.formats.widerface_submission import write_submission
from mmfacedet.report.benchmarks import load_widerface
from mmfacedet.report.labelled import load_labelled
from mmfacedet.report.published import (
    compute_published_score,
    load_published_methods,
)
from mmfacedet.report.sources import Source, sort_sources
from mmfacedet.shipped import SHIPPED_ONNX
from tests.commands import run_command, run_failing_command
from tests.custom_datasets import BOXES, write_text, write_voc
from tests.peer_files import paint_cells, write_yunet
from tests.tiny_sets import (
    WIDER_DETECTIONS,
    make_detections,
    write_wider_ground_truth,
)

CLASSES = ['face', 'mask']
NO_WORKERS = '--cfg-options', 'test_dataloader.num_workers=0'
ENTRY = {'file_name': 'a.jpg', 'bbox': [20, 10, 40, 50], 'score': 0.9}


@pytest.fixture(autouse=True)
def labelled_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_voc(tmp_path / 'data/JPEGImages', tmp_path / 'data/Annotations')


def load_result(content, partial=False):
    path = write_text(Path('result.json'), '\ufeff' + json.dumps(content))
    return load_labelled([Source('x', path)], 'data', partial, CLASSES)


def test_load_labelled_counts_unlisted_images_unless_partial():
    entries = [ENTRY, {**ENTRY, 'file_name': 'other.jpg'}]
    benchmark = load_result(entries)
    assert benchmark.results[0].metrics['ap50'] == pytest.approx(34 / 101)
    assert 'first other.jpg' in benchmark.notes[0]
    assert 'no detection in 2 of 3 images' in benchmark.notes[1]
    assert benchmark.describe_protocol(0) == 'not recorded'
    benchmark = load_result(entries, partial=True)
    assert benchmark.results[0].metrics['ap50'] == pytest.approx(51 / 101)
    assert benchmark.is_partial


def test_load_labelled_scores_submission_without_eval_tools():
    detections = {
        f'JPEGImages/{name}': make_detections(*([*x, 1] for x in boxes))
        for name, boxes in BOXES.items()
    }
    write_submission('run', detections)
    [(key, sources)] = sort_sources(['run'], None, ['labelled']).items()
    [result] = load_labelled(sources, 'data', False, CLASSES).results
    assert key == 'labelled'
    assert result.metrics == pytest.approx({'ap50': 1, 'ap50_95': 1})


@pytest.mark.parametrize(
    ('content', 'expected'),
    [
        ([], 'holds no detections'),
        ([{'image_id': 1, 'bbox': [0, 0, 1, 1], 'score': 1}], "'file_name'"),
        ([{**ENTRY, 'score': None}], 'a.jpg is not 4 + 1 finite'),
        ([{**ENTRY, 'file_name': 'x.jpg'}], 'none of its images'),
        ([{**ENTRY, 'bbox': [100, 20, 150, 80]}], 'seem to be corners'),
        ([ENTRY, {**ENTRY, 'file_name': './a.jpg'}], 'both taken for'),
        ({'format': 2}, 'format 2 is not supported'),
        (
            {'format': 1, 'images': [{'file': 'a.jpg', 'faces': []}]},
            'lacks 2 of 3 images',
        ),
    ],
)
def test_report_rejects_invalid_json_result(content, expected, capsys):
    write_text(Path('result.json'), json.dumps(content))
    command = 'report', 'result.json', '--data-root', 'data', '--classes'
    assert expected in run_failing_command(capsys, *command, *CLASSES)


@pytest.mark.slow
def test_report_reproduces_test_metrics_and_states_protocol():
    rows = [
        {'path': 'a.png', 'boxes': [[42, 16, 72, 32]], 'held_out': True},
        {'path': 'b.png', 'boxes': [[8, 8, 40, 40]], 'held_out': True},
        {'path': 'c.png', 'boxes': [[8, 8, 40, 40]], 'held_out': False},
    ]
    write_text(Path('cells/labels.jsonl'), '\n'.join(map(json.dumps, rows)))
    for name, cells in {'a': [(48, 16)], 'b': [], 'c': [(16, 16)]}.items():
        cv2.imwrite(f'cells/{name}.png', paint_cells(64, 96, cells))
    model = '--model', write_yunet(Path('yunet.onnx'))
    expected = run_command(
        *('test', *model, '--data-root', 'cells', '--test-size', 96),
        *('--json-prefix', 'tested', *NO_WORKERS),
    )
    run_command(
        *('detect', 'cells/a.png', 'cells/b.png', *model),
        *('-o', 'detected', '--save', 'json'),
    )
    report = run_command(
        'report', 'tested.bbox.json', 'detected', '--data-root', 'cells'
    )
    section = report['labelled']
    assert (section['images'], section['notes']) == (2, [])
    tested, detected = section['results']
    assert tested['ap50'] == pytest.approx(51 / 101)
    for result in tested, detected:
        assert result['ap50_95'] == pytest.approx(expected['coco/ap50_95'])
    protocol = 'long side 96, score > 0.02, NMS IoU 0.45, no cap'
    assert (tested['name'], tested['model']) == ('tested', 'yunet.onnx')
    assert (tested['protocol'], detected['protocol']) == (protocol, None)
    page = Path(report['page']).read_text(encoding='utf-8')
    assert protocol.replace('>', '&gt;') in page and 'not recorded' in page


@pytest.mark.slow
def test_report_draws_published_curves_of_eval_tools(capsys):
    write_wider_ground_truth(Path('wider/eval_tools/ground_truth'))
    write_submission('ours', WIDER_DETECTIONS)
    directory = Path('wider/eval_tools/plot/baselines/Val/setting_int/a')
    write_text(directory / 'wider_pr_info_a_easy_val.mat', 'damaged')
    savemat(
        directory / 'wider_pr_info_a_hard_val.mat',
        {'pr_cruve': [[1, 0.25], [0.5, 0.75]], 'legend_name': 'Method A'},
    )
    command = 'report', 'ours', '--gt', 'wider'
    report = run_command(*command, '--vector-formats', 'svg')
    assert report['widerface']['published'] == [
        {'name': 'Method A', 'metric': 'hard', 'score': 0.5}
    ]
    assert 'a_easy_val.mat: cannot read' in report['widerface']['notes'][-1]
    svg = Path('work_dirs/report/widerface_published.svg').read_text('utf-8')
    assert svg.index('55.6 ours') < svg.index('50.0 Method A')
    assert 'no curves' in run_failing_command(
        capsys, *command, '--published', 'data'
    )


def test_load_published_methods_notes_omitted_curves():
    write_text(Path('SSH/wider_pr_info_SSH_hard_val.mat'), 'MATLAB 7.3 MAT')
    for is_partial, expected in {False: 'SSH_hard', True: 'all im'}.items():
        curves, [note] = load_published_methods(
            'widerface', [Path('SSH')], is_partial
        )
        assert not curves
        assert re.search(expected, note)


def test_compute_published_score_reads_last_point_within_limit():
    write_text(Path('roc/aDiscROC.txt'), '0.9 1001\n0.8 990\n0.7 990\n0.1 0')
    [curve], _ = load_published_methods('fddb', [Path('roc')], False)
    assert compute_published_score(curve) == 0.8


@pytest.mark.slow
def test_submission_records_protocol_until_detections_change(toy_root):
    run_command(
        *('test', SHIPPED_ONNX, '--data-root', toy_root, '--test-size', 320),
        *('--submission-dir', 'run', *NO_WORKERS),
    )
    arguments = [Source('x', Path('run'))], toy_root, True
    protocol = load_widerface(*arguments).describe_protocol(0)
    assert protocol.startswith('long side 320, score > 0.02')
    next(Path('run').glob('*/*.txt')).write_text('a\n1\n0 0 9 9 0.5\n')
    assert load_widerface(*arguments).describe_protocol(0) == 'not recorded'
