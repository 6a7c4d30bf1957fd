from pathlib import Path

import cv2
import pytest

from mmfacedet.inference import detector
from tests.clips import RedSquareDetector, count_red_pixels, make_scene
from tests.commands import run_command, run_failing_command

ARGUMENTS = 'blur', 'photos', '-o', 'out', '--size', 96, '--method', 'fill'


@pytest.fixture(autouse=True)
def backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path('photos').mkdir()
    for index in range(3):
        cv2.imwrite(f'photos/{index}.png', make_scene(x=20 * index))
    backend = RedSquareDetector()
    monkeypatch.setattr(detector, 'load_backend', lambda *_: backend)
    return backend


def test_blur_resume_processes_only_missing_outputs(backend):
    expected = run_command(*ARGUMENTS)
    call_count = backend.calls
    Path('out/1.png').unlink()
    assert run_command(*ARGUMENTS, '--resume') == dict(expected, resumed=2)
    assert backend.calls == call_count + call_count // 3
    assert count_red_pixels(cv2.imread('out/1.png')) == 0


def test_blur_resume_reuses_nothing_after_a_change_of_options():
    run_command(*ARGUMENTS)
    assert run_command(*ARGUMENTS, '--resume', '--margin', 1)['resumed'] == 0


def test_blur_resume_reuses_nothing_after_the_faces_file_is_edited():
    run_command('detect', 'photos', '-o', 'found', '--size', 96)
    arguments = *ARGUMENTS, '--faces', 'found/faces.json', '--resume'
    run_command(*arguments)
    assert run_command(*arguments)['resumed'] == 3
    with Path('found/faces.json').open('a') as file:
        file.write('\n')
    assert run_command(*arguments)['resumed'] == 0


def test_blur_resume_needs_an_output_directory(capsys):
    arguments = 'blur', 'photos/0.png', '-o', 'a.png', '--resume'
    assert 'a directory as -o' in run_failing_command(capsys, *arguments)


@pytest.mark.slow
def test_blur_workers_write_what_one_process_writes():
    expected = run_command(*ARGUMENTS)
    contents = {path: path.read_bytes() for path in Path('out').glob('*.png')}
    for path in contents:
        path.unlink()
    assert run_command(*ARGUMENTS, '--workers', 2) == expected
    assert {path: path.read_bytes() for path in contents} == contents
