import json

import cv2
import pytest

from mmfacedet.cli import main
from tests.commands import run_command, run_failing_command, run_python
from tests.custom_datasets import write_text, write_voc, write_yolo


@pytest.fixture
def root(tmp_path):
    for split in 'train', 'val':
        write_voc(tmp_path / 'set' / split, tmp_path / 'set' / split)
    return tmp_path / 'set'


def test_data_check_summarises_valid_dataset(root):
    report = run_command('data', 'check', root)
    assert (report['format'], report['images'], report['faces']) == (
        'voc',
        6,
        6,
    )
    assert report['splits']['val'] == dict(images=3, faces=3, backgrounds=1)
    assert list(report['sizes'].values()) == [0, 0, 2, 4, 0, 0, 0]
    assert (report['median_size'], report['faults']) == (44.7, [])
    assert (
        run_command('data', 'check', root, '--classes', 'mask')['faces'] == 2
    )


def test_data_check_exits_with_1_and_reports_error_locations(tmp_path, capsys):
    write_yolo(tmp_path, tmp_path)
    write_text(tmp_path / 'b.txt', '0 20 20 10 10\n' * 12)
    assert main(['data', 'check', str(tmp_path)]) == 1
    text = capsys.readouterr().out
    assert 'error [pixels_not_fractions] b.txt, line 10: ' in text
    assert '2 more of pixels_not_fractions' in text
    assert main(['data', 'check', str(tmp_path), '--json']) == 1
    issues = json.loads(capsys.readouterr().out)['faults']
    assert [fault['line'] for fault in issues] == list(range(1, 13))


def test_data_check_accepts_annotation_file_without_images(tmp_path):
    file = write_text(
        tmp_path / 'gt.txt', 'a.jpg\n2\n1 1 9 9\n5 5 0 9\nb.jpg\n0\n'
    )
    report = run_command('data', 'check', file)
    assert (report['images'], report['faces']) == (2, 2)
    assert [(fault['kind'], fault['line']) for fault in report['faults']] == [
        ('annotations_only', 1),
        ('empty_box', 4),
    ]


def test_data_check_does_not_import_torch(root):
    script = f"""
import sys
from mmfacedet.cli import main
assert main(['data', 'check', {str(root)!r}]) == 0
assert 'torch' not in sys.modules
"""
    assert 'Errors: 0. Warnings: 0.' in run_python('-c', script)


@pytest.mark.parametrize('config', ['facedet_nano_finetune', 'demo_face'])
def test_data_check_draws_samples_with_boxes(config, root, tmp_path):
    sheet = tmp_path / 'samples.png'
    run_command('data', 'check', root, '--draw', sheet, '--config', config)
    green = (cv2.imread(str(sheet)) == (0, 255, 0)).all(2)
    assert 0.0002 < green.mean() < 0.1


def test_data_check_rejects_drawing_into_image_directory(root, capsys):
    before = (root / 'val/a.jpg').read_bytes()
    command = 'data', 'check', root, '--draw', root / 'val/a.jpg'
    assert 'Draw into another directory' in run_failing_command(
        capsys, *command
    )
    assert (root / 'val/a.jpg').read_bytes() == before


def test_data_check_counts_real_widerface(real_data):
    report = run_command('data', 'check', real_data / 'widerface-mini')
    assert (report['images'], report['errors']) == (97 + 64, 0)
