import json
import re
import subprocess
import sys

import numpy as np
import pytest

from mmfacedet.cli import main
from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.formats.blocks import xywh_to_xyxy, xyxy_to_xywh
from mmfacedet.formats.widerface_submission import (
    read_submission,
    write_submission,
)
from mmfacedet.formats.widerface_truth import (
    SUBSETS,
    read_ground_truth,
    write_ground_truth,
)
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord
from tests.tiny_sets import (
    FDDB_NAMES,
    WIDER_APS,
    WIDER_DETECTIONS,
    make_detections,
    write_fddb,
    write_wider_ground_truth,
)


@pytest.fixture
def run(capsys):
    """Give the command's JSON, or its message if it fails."""

    def command(*arguments):
        status = main(['eval', *map(str, arguments), '--json'])
        out, error = capsys.readouterr()
        return error if status else json.loads(out)

    return command


def wider(directory, detections):
    write_submission(directory / 'found', detections)
    return (
        'widerface',
        directory / 'found',
        '--gt',
        write_wider_ground_truth(directory),
    )


def fddb(directory, row, images=10):
    path = directory / 'found.txt'
    path.write_text(''.join(f'{n}\n1\n{row}\n' for n in FDDB_NAMES[:images]))
    return 'fddb', path, '--root', write_fddb(directory)


def test_eval_widerface_returns_expected_aps(run, tmp_path):
    assert run(*wider(tmp_path, WIDER_DETECTIONS)) == pytest.approx(
        {**WIDER_APS, 'images': 2, 'partial': False}
    )


def test_eval_requires_partial_for_missing_images(run, tmp_path):
    command = wider(tmp_path, {'1--B/b': make_detections([10, 10, 30, 30, 1])})
    assert 'lacks 1 of 2 images, first 0--A/a' in run(*command)
    assert run(*command, '--partial') == dict(
        easy=None, medium=1, hard=1, images=1, partial=True
    )
    command = fddb(tmp_path, '100 40 40 60 1', images=4)
    assert 'lacks 6 of 10 images' in run(*command)
    assert run(*command, '--partial')['discrete'] == 1


@pytest.mark.parametrize(
    ('columns', 'message'),
    [
        (lambda boxes: boxes, 'seem to be corners'),
        (lambda boxes: xyxy_to_xywh(boxes) / 1024, 'fractions'),
        (lambda boxes: xyxy_to_xywh(boxes)[:, [1, 0, 3, 2]], 'y x h w'),
        (lambda boxes: xyxy_to_xywh(boxes) * 0.3, 'no detection matches'),
        (
            lambda b: np.c_[(b[:, :2] + b[:, 2:]) / 2, xyxy_to_xywh(b)[:, 2:]],
            'seem to be centres',
        ),
    ],
)
def test_eval_names_wrong_box_format(run, tmp_path, columns, message):
    actual = {
        name: Detections(
            xywh_to_xyxy(columns(original.boxes)), original.scores
        )
        for name, original in WIDER_DETECTIONS.items()
    }
    assert message in run(*wider(tmp_path, actual))


def test_eval_rejects_submission_without_detections(run, tmp_path):
    actual = dict.fromkeys(WIDER_DETECTIONS, make_detections())
    assert 'holds no detections' in run(*wider(tmp_path, actual))


@pytest.mark.parametrize(
    ('strays', 'warned'), [(9, False), (99, True)], ids=['weak', 'chance']
)
def test_eval_scores_low_ap_submission(run, tmp_path, caplog, strays, warned):
    rows = [[0, 0, 9, 9, 1]] * strays + [[100, 50, 140, 110, 0.5]]
    actual = {**WIDER_DETECTIONS, '0--A/a': make_detections(*rows)}
    assert run(*wider(tmp_path, actual))['easy'] == 1 / (strays + 1)
    assert ('hardly any' in caplog.text) == warned


def test_eval_does_not_report_inverted_boxes_as_xyxy(run, tmp_path):
    command = fddb(tmp_path, '140 100 100 40 1')
    text = command[1].read_text()
    command[1].write_text(text.replace('140 100 100 40', '100 40 40 60', 1))
    assert run(*command)['discrete'] == 0.1


def test_eval_fddb_scores_ellipses_and_writes_curves(run, tmp_path):
    command = fddb(tmp_path, '30 20 1.570796 120 70 0.5')
    report = run(*command, '--roc', tmp_path / 'roc')
    assert (report['discrete'], report['continuous']) == (1, 1)
    assert report['shape'] == 'ellipses'
    assert (tmp_path / 'roc/ContROC.txt').read_text() == '1 0\n'


@pytest.mark.parametrize(
    ('row', 'message'),
    [
        ('100 40 140 100 1', 'seem to be corners'),
        ('100 40 40 60 1 0', 'Six columns'),
    ],
)
def test_eval_fddb_rejects_wrong_formats(run, tmp_path, row, message):
    assert message in run(*fddb(tmp_path, row))


@pytest.mark.parametrize(
    ('command', 'heavy'),
    [
        (lambda path: wider(path, WIDER_DETECTIONS), 'torch mmengine cv2'),
        (lambda path: fddb(path, '100 40 40 60 1'), 'torch mmengine'),
    ],
    ids=['widerface', 'fddb'],
)
def test_eval_does_not_import_heavy_packages(tmp_path, command, heavy):
    script = (
        'import sys; from mmfacedet.cli import main; '
        f'sys.modules.update(dict.fromkeys({heavy.split()})); sys.exit(main())'
    )
    output = subprocess.check_output(
        [sys.executable, '-c', script, 'eval', *command(tmp_path)], text=True
    )
    assert '100.00%' in output


@pytest.fixture
def reference(real_data, tmp_path):
    def unpack(name):
        archive = real_data / f'reference-results/widerface-{name}.tar.xz'
        subprocess.check_call(['tar', '-xf', archive, '-C', tmp_path])
        return tmp_path

    return unpack


@pytest.mark.parametrize(
    ('name', 'known'),
    [
        ('retinaface_mnet025', [0.90695842, 0.88157906, 0.73828633]),
        ('yunet_native', [0.89228385, 0.88334206, 0.81061295]),
    ],
)
def test_eval_reproduces_reference_scores(
    run, real_data, reference, name, known
):
    root = real_data / 'annotations/widerface'
    report = run('widerface', reference(name), '--gt', root)
    assert [report[s] for s in SUBSETS] == pytest.approx(known, abs=1e-8)


def test_eval_reproduces_partial_reference_score(real_data, reference):
    root = real_data / 'widerface-mini'
    ground_truth = read_ground_truth(root)
    actual = read_submission(reference('yunet_native'), ground_truth)
    images = root.glob('WIDER_val/images/*/*.jpg')
    names = [f'{path.parent.name}/{path.stem}' for path in images]
    result = evaluate_widerface(
        {name: actual[name] for name in names}, ground_truth
    )
    assert list(result.aps.values()) == pytest.approx(
        [0.84420126, 0.84255480, 0.80089930], abs=1e-8
    )
    assert 'partial: 64 of 3,226 images' in str(result)


def test_eval_widerface_visits_each_linked_directory_once(run, tmp_path):
    command = wider(tmp_path, WIDER_DETECTIONS)
    expected = run(*command)
    submission = tmp_path / 'found'
    (submission / 'loop').symlink_to(submission)
    (submission / '0--A/parent').symlink_to(tmp_path)
    (submission / '1--B/self').symlink_to('self')
    write_submission(tmp_path / 'other_run', WIDER_DETECTIONS)
    assert run(*command) == expected
    # The writer lists the directory too.
    write_submission(submission, WIDER_DETECTIONS)
    assert run(*command) == expected


@pytest.mark.parametrize('outlier_scores', [[], [1e4], [-1e4], [1e4, -9e3]])
def test_eval_widerface_warns_with_location_of_score_outlier(
    outlier_scores, run, tmp_path, caplog
):
    faces = np.array([[10, 10, 40, 40], [60, 10, 90, 40]])
    names = [f'0--A/{index}' for index in range(10)]
    records = [ImageRecord(name, faces, np.zeros(2, bool)) for name in names]
    counted = [np.ones(2, bool)] * len(names)
    write_ground_truth(tmp_path, records, dict.fromkeys(SUBSETS, counted))
    (tmp_path / 'found/0--A').mkdir(parents=True)
    for index, name in enumerate(names):
        scores = [0.9, 0.6, 0.1, 0.3]
        if index == 3:
            scores[2 : 2 + len(outlier_scores)] = outlier_scores
        rows = [f'{10 + 50 * i} 10 30 30 {s}' for i, s in enumerate(scores)]
        text = '\n'.join([name, '4', '', *rows])
        (tmp_path / f'found/{name}.txt').write_text(text)
    report = run('widerface', tmp_path / 'found', '--gt', tmp_path)
    if not outlier_scores:
        assert (report['easy'], caplog.messages) == (1, [])
        return
    # All thresholds but the extremes fall outside the other scores.
    assert report['easy'] == pytest.approx(0.5, abs=0.02)
    (message,) = caplog.messages
    assert message.startswith(
        f'{tmp_path}/found/0--A/3.txt, line 6: the score '
        f'{outlier_scores[0]:g} is far outside the range of the others, 0.1 '
        'to 0.9.'
    )
    assert ('So are 1 more' in message) == (len(outlier_scores) == 2)
    assert re.search(r'give easy (9\d|100)\.\d\d%', message)


def test_eval_fddb_replaces_only_its_own_curve_files(run, tmp_path):
    command = *fddb(tmp_path, '100 40 40 60 1'), '--roc', tmp_path
    file = tmp_path / 'ContROC.txt'
    file.write_text('official')
    assert 'ContROC.txt was not written by mmfacedet' in run(*command)
    assert file.read_text() == 'official'
    assert not (tmp_path / 'DiscROC.txt').exists()
    assert run(*command, '--overwrite') == run(*command)
    assert file.read_text() != 'official'
