import json

import cv2
import numpy as np
import pytest

from mmfacedet.cli import main
from mmfacedet.formats.annotations.model_labels import read_model_labels
from mmfacedet.inference.backends.third_party import SCRFD, YuNet
from mmfacedet.inference.labelling import labeller as labelling
from tests.commands import run_command, run_failing_command, run_python
from tests.custom_datasets import write_text
from tests.peer_files import SCORE, paint_cells, write_scrfd, write_yunet
from tests.squares import assert_same_boxes, load_portrait

IMAGE_NAMES = ['a.png', 'b.png', 'day 2/é.png']


@pytest.fixture
def command(tmp_path):
    """Label a face with a low-score box, a negative, and another face."""
    low_value = round(255 * 0.75 * YuNet.score_threshold / SCORE)
    images = [
        paint_cells(64, 192, [(48, 16)])
        + paint_cells(64, 192, [(128, 32)], low_value),
        paint_cells(64, 192, []),
        paint_cells(64, 192, [(96, 16)]),
    ]
    (tmp_path / 'photos/day 2').mkdir(parents=True)
    for name, image in zip(IMAGE_NAMES, images, strict=True):
        cv2.imencode('.png', image)[1].tofile(tmp_path / 'photos' / name)
    teacher = write_yunet(tmp_path / 'yunet.onnx')
    return [
        *('label', tmp_path / 'photos', '-o', tmp_path / 'out'),
        *('--size', 192, '--model', teacher),
    ]


def read_rows(directory):
    lines = (directory / 'labels.jsonl').read_text().splitlines()
    return list(map(json.loads, lines))


def test_label_writes_faces_ignored_boxes_and_negatives(command, tmp_path):
    report = run_command(*command)
    assert [report[key] for key in ('images', 'faces', 'ignored')] == [3, 2, 1]
    first, negative, _ = rows = read_rows(tmp_path / 'out')
    assert [row['path'] for row in rows] == IMAGE_NAMES
    assert (first['boxes'], first['scores']) == ([[40, 16, 72, 32]], [SCORE])
    assert first['ignored_boxes'] == [[120, 32, 152, 48]]
    assert first['landmarks'] == [
        [[50, 20], [62, 20], [56, 24], [52, 28], [60, 28]]
    ]
    assert negative['boxes'] == negative['ignored_boxes'] == []


def test_label_output_passes_data_check_after_moving(command, tmp_path):
    run_command(*command)
    moved = tmp_path / 'moved'
    moved.mkdir()
    for name in 'photos', 'out':
        (tmp_path / name).rename(moved / name)
    report = run_command('data', 'check', moved / 'out')
    assert report['faults'] == []
    assert (report['images'], report['backgrounds']) == (3, 1)
    cv2.imwrite(moved / 'photos/a.png', paint_cells(128, 384, []))
    assert main(['data', 'check', str(moved / 'out')]) == 1


def test_label_averages_thresholds_of_teachers(command, tmp_path):
    scrfd = write_scrfd(tmp_path / 'scrfd.onnx', keypoints=False)
    assert run_command(*command, scrfd)['faces'] == 2
    metadata = json.loads((tmp_path / 'out/labels.meta.json').read_text())
    expected = (YuNet.score_threshold + SCRFD.score_threshold) / 2
    assert metadata['score_threshold'] == pytest.approx(expected)
    assert metadata['ignore_threshold'] == pytest.approx(expected / 2)


@pytest.mark.parametrize(
    ('removed_bytes', 'relabelled_count'), [(0, 0), (1, 0), (20, 1)]
)
def test_label_resumes_to_identical_file(
    removed_bytes, relabelled_count, command, tmp_path, monkeypatch
):
    expected_report = run_command(*command)
    file = tmp_path / 'out/labels.jsonl'
    expected = file.read_bytes()
    file.write_bytes(expected[: len(expected) - removed_bytes])
    paths, read_image = [], labelling.read_image
    monkeypatch.setattr(
        labelling, 'read_image', lambda x: paths.append(x) or read_image(x)
    )
    report = run_command(*command)
    assert len(paths) == relabelled_count
    assert report == expected_report | {'resumed': 3 - relabelled_count}
    assert file.read_bytes() == expected


def test_label_rejects_resuming_with_other_arguments(
    command, tmp_path, capsys
):
    run_command(*command)
    expected = read_rows(tmp_path / 'out')
    scrfd = write_scrfd(tmp_path / 'scrfd.onnx')
    subdirectory = tmp_path / 'photos/day 2'
    for arguments, key in [
        ([*command, scrfd], 'teachers'),
        ([*command, '--score-threshold', 0.9], 'score_threshold'),
        (['label', subdirectory, *command[2:]], 'image_root'),
    ]:
        assert f'was labelled with {key}' in run_failing_command(
            capsys, *arguments
        )
    assert read_rows(tmp_path / 'out') == expected


@pytest.mark.parametrize('name', ['labels.jsonl', 'labels.meta.json'])
def test_label_leaves_files_of_other_programs_unchanged(
    name, command, tmp_path, capsys
):
    file = write_text(
        tmp_path / 'out' / name, '{"path": "a.png", "boxes": []}'
    )
    assert f'{name} was not written by' in run_failing_command(
        capsys, *command
    )
    assert list(file.parent.iterdir()) == [file]
    assert file.read_text() == '{"path": "a.png", "boxes": []}'


def test_label_skips_damaged_image_and_exits_with_1(command, tmp_path, capsys):
    write_text(tmp_path / 'photos/a0.jpg', 'not an image')
    assert 'a0.jpg: not a readable image' in run_failing_command(
        capsys, *command
    )
    assert [row['path'] for row in read_rows(tmp_path / 'out')] == IMAGE_NAMES


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [
        (['best.pth'], 'a teacher is an .onnx file'),
        (['--ignore-threshold', 0.9], 'ignore threshold <= score threshold'),
    ],
)
def test_label_rejects_invalid_arguments_before_writing(
    arguments, expected, command, tmp_path, capsys
):
    assert expected in run_failing_command(capsys, *command, *arguments)
    assert not (tmp_path / 'out').exists()


def test_label_finds_real_face_without_importing_torch(tmp_path):
    image, box = load_portrait()
    cv2.imwrite(tmp_path / 'a.png', image)
    script = (
        'import sys; from mmfacedet.cli import main;'
        'assert main(["label", sys.argv[1], "-o", sys.argv[1]]) == 0;'
        'assert "torch" not in sys.modules'
    )
    run_python('-c', script, tmp_path)
    (record,) = read_model_labels(tmp_path)
    assert_same_boxes(record.boxes[:1], [box], 45)
    assert not record.ignored[0]
    assert np.isfinite(record.landmarks[0]).all()
