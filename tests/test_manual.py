"""Runs the commands of the tutorial and the README as they are printed."""

import os
import re
import shutil
import sys
from pathlib import Path

import cv2
import pytest

from mmfacedet import FaceDetector
from mmfacedet.shipped import EXAMPLE_PHOTO
from tests.commands import ROOT, run_program, run_python


def read_code_blocks(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf'```{language}\n(.*?)```', text, re.DOTALL)


def run_shell(script, directory):
    path = f'{Path(sys.executable).parent}{os.pathsep}{os.environ["PATH"]}'
    environment = os.environ | {'PATH': path}
    return run_program('bash', '-ec', script, cwd=directory, env=environment)


@pytest.fixture
def yolo_directory(tmp_path):
    """Two halves of the example photo, with the bundled model's boxes."""
    photo = cv2.imread(EXAMPLE_PHOTO)
    for name in 'images', 'labels':
        (tmp_path / 'faces' / name).mkdir(parents=True)
    for index, image in enumerate([photo[:, :640], photo[:, 640:]], 1):
        boxes = FaceDetector()(image).boxes / (image.shape[1::-1] * 2)
        lines = [
            f'0 {(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}\n'
            for x1, y1, x2, y2 in boxes
        ]
        cv2.imwrite(tmp_path / f'faces/images/class_0{index}.jpg', image)
        label_path = tmp_path / f'faces/labels/class_0{index}.txt'
        label_path.write_text(''.join(lines))
    return tmp_path


def test_tutorial_exports_a_model_that_finds_the_faces(yolo_directory):
    run_shell(
        ''.join(read_code_blocks('docs/tutorial.md', 'sh')), yolo_directory
    )
    [program] = read_code_blocks('docs/tutorial.md', 'python')
    face_count = int(run_python('-c', program, cwd=yolo_directory).split()[0])
    labels = (yolo_directory / 'faces/labels/class_01.txt').read_text()
    assert face_count == pytest.approx(len(labels.splitlines()), abs=1)
    assert len(list((yolo_directory / 'blurred').glob('*.jpg'))) == 2


def test_readme_detects_and_blurs_the_example_photo(tmp_path):
    shutil.copy(EXAMPLE_PHOTO, tmp_path / 'class.jpg')
    script = next(
        block
        for block in read_code_blocks('README.md', 'sh')
        if block.startswith('mmfacedet detect')
    )
    assert 'class.jpg: 29 faces' in run_shell(script, tmp_path)
    assert len(FaceDetector()(tmp_path / 'shared.jpg')) < 29
    [program] = read_code_blocks('README.md', 'python')
    assert run_python('-c', program, cwd=tmp_path).startswith('29 ')


def test_readme_trains_and_tests_a_paper_model(toy_root, tmp_path):
    script = next(
        block
        for block in read_code_blocks('README.md', 'sh')
        if block.startswith('python tools/train.py')
    )
    for name, target in dict(WIDER=toy_root, tools=ROOT / 'tools').items():
        (tmp_path / name).symlink_to(target)
    # One epoch of small crops stands for the 250 epochs.
    options = (
        'train_cfg.max_epochs=1 train_dataloader.dataset.pipeline.0.size=64 '
        'val_dataloader.dataset.indices=1 train_dataloader.num_workers=0'
    )
    script = script.replace('--amp', f'--amp --cfg-options {options}')
    output = run_shell(script.replace('epoch_250', 'epoch_1'), tmp_path)
    assert 'widerface/hard' in output
