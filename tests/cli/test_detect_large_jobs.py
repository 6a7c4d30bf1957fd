"""`detect --resume` and `--workers` write what one plain run does."""

import shutil
from pathlib import Path

import pytest

from mmfacedet.cli import main
from mmfacedet.inference import detector
from tests.cli.test_batch import (
    fail_on_call,
    read_tree,
    run_with_errors,
    write_image,
)
from tests.clips import RedSquareDetector, make_scene, write_clip
from tests.commands import run_command, run_failing_command

SAVE = '--save drawn crops json csv coco counts yolo'
COMMAND = f'detect in -o out --size 96 {SAVE}'.split()


@pytest.fixture(autouse=True)
def backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    backend = RedSquareDetector()
    monkeypatch.setattr(detector, 'load_backend', lambda *_: backend)
    for index, name in enumerate('acd'):
        write_image(f'in/{name}.png', make_scene(x=10 * index))
    write_clip(Path('in/b.mp4'), [make_scene()] * 3)
    return backend


def test_resume_completes_an_interrupted_run(backend, monkeypatch):
    expected_report, expected_tree = run_command(*COMMAND), read_tree('out')
    shutil.rmtree('out')
    with monkeypatch.context() as patch:
        fail_on_call(patch, 4, KeyboardInterrupt)
        assert main(COMMAND) == 130
    backend.calls = 0
    report = run_command(*COMMAND, '--resume')
    assert backend.calls == 2
    assert report == expected_report | dict(resumed=2)
    assert read_tree('out') == expected_tree


@pytest.mark.parametrize(
    ('change', 'options', 'expected_calls'),
    [
        (lambda: None, [], 0),
        (lambda: write_image('in/e.png'), [], 1),
        (lambda: write_image('in/a.png', make_scene(side=0)), [], 1),
        (lambda: Path('in/a.png').unlink(), [], 0),
        (lambda: Path('out/faces.json').unlink(), [], 0),
        (lambda: Path('out/drawn/c.jpg').unlink(), [], 1),
        (lambda: Path('out/crops/b.mp4/000001_0.jpg').unlink(), [], 3),
        (lambda: None, ['--min-face-size', '20'], 6),
    ],
)
def test_resume_repeats_only_what_changed(
    backend, change, options, expected_calls
):
    run_command(*COMMAND)
    change()
    backend.calls = 0
    run_command(*COMMAND, *options, '--resume')
    assert backend.calls == expected_calls
    resumed_tree = read_tree('out')
    assert run_command(*COMMAND, *options)['resumed'] == 0
    assert read_tree('out') == resumed_tree


def test_workers_write_the_same_files_and_retry_errors(capsys):
    Path('in/broken.jpg').write_text('no image')
    expected_report = run_with_errors(capsys, *COMMAND)
    expected_tree = read_tree('out')
    shutil.rmtree('out')
    actual_report = run_with_errors(capsys, *COMMAND, '--workers', '2')
    assert actual_report == expected_report
    assert read_tree('out') == expected_tree
    write_image('in/broken.jpg')
    report = run_command(*COMMAND, '--resume')
    assert (report['resumed'], report['faces']) == (4, 5)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ('--resume', '--resume needs -o'),
        ('--workers 0', '--workers must be from 1'),
        ('--every 0', 'every must be at least'),
        ('--region 1,2,3', 'Each region is'),
    ],
)
def test_detect_rejects_invalid_options(capsys, options, message):
    arguments = 'detect', 'in', *options.split()
    assert message in run_failing_command(capsys, *arguments)
