import csv
import json
import os
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from mmfacedet.cli import detect, main
from mmfacedet.inference.backends.base import SCORE_THRESHOLD
from mmfacedet.inference.batch.journal import JOURNAL_NAME
from mmfacedet.inference.batch.outputs import OUTPUT_NAMES
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.media.output_directory import MANIFEST_NAME
from mmfacedet.media.video.reader import Video
from tests.commands import run_command, run_failing_command, run_python
from tests.squares import SquareDetector, load_portrait, paint_squares

BOXES = [(20, 10, 70, 60), (120, 40, 160, 80)]


@pytest.fixture
def squares(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        detect, 'build_detector', lambda args: FaceDetector(SquareDetector())
    )


def write(name, boxes=BOXES):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(
        cv2.imencode('.png', paint_squares(100, 200, boxes))[1]
    )


def files(directory):
    paths = filter(Path.is_file, Path(directory).rglob('*'))
    paths = (
        path
        for path in paths
        if path.name not in (MANIFEST_NAME, JOURNAL_NAME)
    )
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def test_detect_writes_every_output_type(squares):
    write('a/x.png')
    write('b/x.png', [])
    report = run_command(
        'detect', 'a', 'b', '-o', 'out', '--save', *detect.OUTPUT_TYPES
    )
    assert [file['count'] for file in report['files']] == [2, 0]
    assert files('out') == [
        *('aligned/a/x_0.jpg', 'aligned/a/x_1.jpg', 'coco.json', 'counts.csv'),
        *('crops/a/x_0.jpg', 'crops/a/x_1.jpg'),
        *('drawn/a/x.jpg', 'drawn/b/x.jpg', 'faces.csv', 'faces.json'),
        *('labels/a/x.txt', 'labels/b/x.txt'),
    ]
    np.testing.assert_allclose(
        np.loadtxt('out/labels/a/x.txt'),
        [[0, 0.225, 0.35, 0.25, 0.5], [0, 0.7, 0.6, 0.2, 0.4]],
    )
    assert cv2.imread('out/crops/a/x_0.jpg').shape == (70, 70, 3)
    first, second = json.loads(Path('out/faces.json').read_text())['images']
    assert first['faces'] == report['files'][0]['faces']
    assert first['faces'][1]['box'] == list(BOXES[1])
    assert second == dict(file='b/x.png', width=200, height=100, faces=[])
    assert tuple(OUTPUT_NAMES) == (*detect.OUTPUT_TYPES, 'plots')


def test_detect_removes_obsolete_crops_on_a_second_run(squares):
    for boxes in (BOXES, BOXES[:1]):
        write('x.png', boxes)
        report = run_command('detect', '.', '-o', 'out', '--save', 'crops')
    assert report['faces'] == 1 and files('out') == ['crops/x_0.jpg']


def test_detect_escapes_formula_names_in_csv(squares):
    names = ['=1+1.png', '-2', 'Größe, "a".png', os.fsdecode(b'caf\xe9.png')]
    for name in names:
        write(name, BOXES[:1])
    assert main(['detect', '-o', 'out', '--save', 'csv', '--', *names]) == 0
    with Path('out/faces.csv').open(encoding='utf-8-sig') as file:
        rows = list(csv.DictReader(file))
    assert [r['file'] for r in rows[:3]] == ['./=1+1.png', './-2', names[2]]
    assert (rows[3]['x2'], rows[3]['nose_y']) == ('70.0', '35.0')


def test_detect_skips_corrupt_files_and_processes_the_rest(squares, capsys):
    Path('a.jpg').write_text('no image')
    Path('b.mp4').write_text('no video')
    Path('c.png').symlink_to('gone')
    write('d.png')
    assert main(['detect', '.', '-o', 'out']) == 1
    printed = capsys.readouterr()
    assert 'd.png: 2 faces\n2 faces in 1 file; 3 skipped' in printed.out
    assert all(name in printed.err for name in ('a.jpg', 'b.mp4', 'c.png'))
    assert files('out') == ['drawn/d.jpg', 'faces.json']


def test_detect_rejects_a_source_in_an_output_directory(squares, capsys):
    write('drawn/x.jpg')
    assert 'where outputs go' in run_failing_command(
        capsys, 'detect', 'drawn', '-o', '.'
    )
    assert 'needs -o' in run_failing_command(
        capsys, 'detect', 'drawn', '--save', 'csv'
    )


def test_detect_keeps_edited_labels(squares, capsys):
    write('images/x.png')
    command = 'detect', '.', '-o', '.', '--save', 'yolo', 'drawn'
    run_command(*command)
    Path('labels/x.txt').write_text('unrelated')
    Path('labels/images/x.txt').write_text('corrected')
    assert '--replace-labels' in run_failing_command(capsys, *command)
    assert Path('labels/images/x.txt').read_text() == 'corrected'
    assert run_command(*command, '--replace-labels')['faces'] == 2
    assert Path('labels/x.txt').read_text() == 'unrelated'


def test_detect_records_and_draws_every_video_frame(squares):
    with av.open('v.mp4', 'w') as container:
        stream = container.add_stream('libx264', 10, width=200, height=100)
        for boxes in ([], BOXES, BOXES[:1]):
            frame = av.VideoFrame.from_ndarray(
                paint_squares(100, 200, boxes), 'bgr24'
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    expected = [
        dict(file='v.mp4', count=1, frames=3, max_frame_count=2, usual_count=1)
    ]
    assert run_command('detect', 'v.mp4')['files'] == expected
    assert run_command('detect', 'v.mp4', '-o', 'out')['files'] == expected
    frames = json.loads(Path('out/faces.json').read_text())['images']
    assert [(f['frame'], f['time'], len(f['faces'])) for f in frames] == [
        (0, 0, 0),
        (1, 0.1, 2),
        (2, 0.2, 1),
    ]
    with Video('out/drawn/v.mp4') as video:
        lines = [frame.to_bgr()[80, 125:155, 1].mean() for frame in video]
    assert lines[1] > 100 > max(lines[0], lines[2])


def test_detect_imports_no_torch_and_disables_telemetry(tmp_path):
    cv2.imwrite(tmp_path / 'a.jpg', load_portrait()[0])
    script = (
        'import os, sys; from mmfacedet.cli import main; main(sys.argv[1:]);'
        'print("torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])'
    )
    env = {k: v for k, v in os.environ.items() if not k.startswith('ORT_')}
    printed = run_python('-c', script, 'detect', tmp_path / 'a.jpg', env=env)
    assert printed.splitlines()[-2:] == ['1 face in 1 file', 'False 1']


def test_detect_help_states_default_threshold(capsys):
    with pytest.raises(SystemExit):
        main(['detect', '--help'])
    assert f'{SCORE_THRESHOLD})' in capsys.readouterr().out


def test_detect_writes_coco_that_other_libraries_read(squares):
    coco_module = pytest.importorskip('pycocotools.coco')
    supervision = pytest.importorskip('supervision')
    write('in/a/x.jpg', [])
    write('in/a/x.png')
    run_command('detect', 'in', '-o', 'out', '--save', 'coco')
    dataset = supervision.DetectionDataset.from_coco('in', 'out/coco.json')
    assert dataset.classes == ['face']
    boxes = [detections.xyxy.tolist() for _, _, detections in dataset]
    assert boxes == [[], list(map(list, BOXES))]
    coco = coco_module.COCO('out/coco.json')
    names = [image['file_name'] for image in coco.imgs.values()]
    assert names == ['a/x.jpg', 'a/x.png']
    assert coco.getAnnIds(1) == []
    _, face = coco.loadAnns(coco.getAnnIds(2))
    assert (face['bbox'], face['area']) == ([120, 40, 40, 40], 1600)
    assert face['keypoints'] == [140, 60, 2] * 5
