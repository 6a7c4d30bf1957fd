"""Counts, tracks and sampling, with red squares for faces."""

import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from mmfacedet import FaceDetector
from mmfacedet.cli import main
from mmfacedet.inference import detector
from tests.cli.test_batch import read_tree, write_image
from tests.clips import RedSquareDetector, make_scene, write_clip
from tests.commands import run_command, run_failing_command

OPTIONS = '-o', 'out', '--size', '96'


@pytest.fixture(autouse=True)
def backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        detector, 'load_backend', lambda *_: RedSquareDetector()
    )


def make_frame(*corners):
    """Return a scene with a square of 16 pixels at each x, y."""
    image = make_scene(side=0)
    for x, y in corners:
        image[y : y + 16, x : x + 16] = make_scene(0, 0)[:16, :16]
    return image


def write_counted_clip(name, counts):
    corners = [(4, 8), (36, 8), (68, 8)]
    write_clip(Path(name), [make_frame(*corners[:n]) for n in counts])


def read_rows(path):
    with Path(path).open(encoding='utf-8-sig') as file:
        return list(csv.DictReader(file))


def test_detect_counts_each_second_without_the_noisy_frame(capsys):
    name = '=<b>&.mp4'
    write_counted_clip(name, [1] * 25 + [2] * 25 + [1] * 25 + [3])
    write_image('a.png')
    assert main(['detect', name, 'a.png', *OPTIONS, '--save', 'counts']) == 0
    assert 'up to 2 faces in 76 frames, usually 1' in capsys.readouterr().out
    assert [list(row.values()) for row in read_rows('out/counts.csv')] == [
        [f'./{name}', '0', '0.0', '1'],
        [f'./{name}', '25', '1.0', '2'],
        [f'./{name}', '50', '2.0', '1'],
        [f'./{name}', '75', '3.0', '1'],
        ['a.png', '', '', '1'],
    ]
    plot = ElementTree.parse(f'out/plots/{name}.svg').getroot()
    ticks = {element.text: element.get('y') for element in plot}
    assert name in ticks
    line = plot.find('*[@id="counts"]').get('d')
    assert re.findall(r'V([\d.]+)', line) == [ticks[n] for n in '1211']


def test_detect_counts_only_inside_regions():
    write_counted_clip('a.mp4', [3] * 2)
    regions = '--region', '0,0 30,0 0,60', '--region', '0.7,0,1,1'
    assert run_command('detect', 'a.mp4', *OPTIONS, *regions)['faces'] == 2
    frame, _ = json.loads(Path('out/faces.json').read_text())['images']
    assert sorted(face['box'][0] for face in frame['faces']) == [4, 68]


def test_detect_every_writes_only_the_sampled_frames(capsys):
    write_counted_clip('a.mp4', [1] * 10 + [2] * 10 + [0])
    run_command('detect', 'a.mp4', *OPTIONS, '--every', '0.2')
    command = 'detect', 'a.mp4', *OPTIONS, '--every', '0.4'
    run_command(*command)
    frames = json.loads(Path('out/faces.json').read_text())['images']
    assert [(f['time'], len(f['faces'])) for f in frames] == [
        *((0, 1), (0.4, 2), (0.8, 0))
    ]
    names = [f'a.mp4.frames/0000{index:02}.jpg' for index in (0, 10, 20)]
    assert sorted(read_tree('out/drawn')) == names
    Path('out/drawn', names[1]).write_text('edited')
    assert 'was not written by' in run_failing_command(capsys, *command)


def test_detect_track_writes_lasting_ids_and_best_crops():
    # One face moves and is missed twice. Another enters later.
    frames = [
        make_frame(
            *[(4 + 2 * i, 8)] * (i not in (8, 9)), *[(70, 40)] * (i > 5)
        )
        for i in range(16)
    ]
    write_clip(Path('a.mp4'), frames)
    save = '--save', 'json', 'csv', 'coco', 'best'
    [report] = run_command('detect', 'a.mp4', *OPTIONS, *save)['files']
    assert report['track_count'] == 2
    images = json.loads(Path('out/faces.json').read_text())['images']
    faces = [face for image in images for face in image['faces']]
    ids = [face['id'] for face in faces]
    assert len(ids) == 14 + 10
    assert ids == [int(face['box'][1] > 20) for face in faces]
    assert [int(row['id']) for row in read_rows('out/faces.csv')] == ids
    annotations = json.loads(Path('out/coco.json').read_text())['annotations']
    assert [a['attributes']['track_id'] for a in annotations] == ids
    assert sorted(read_tree('out/best')) == ['a.mp4/0.jpg', 'a.mp4/1.jpg']
    assert cv2.imread('out/best/a.mp4/1.jpg')[12, 12, 2] > 150


def test_detect_reads_a_users_best_directory_but_not_its_own():
    Path('in').mkdir()
    write_counted_clip('in/a.mp4', [1] * 5)
    command = 'detect', 'in', '-o', 'in', '--size', '96', '--save'
    for output_type in 'best', 'json':
        assert len(run_command(*command, output_type)['files']) == 1
    write_image('in/best/a.png')
    files = run_command(*command, 'json')['files']
    assert 'in/best/a.png' in [file['file'] for file in files]


def test_video_yields_times_and_ids():
    write_counted_clip('a.mp4', [1] * 5 + [2] * 6)
    results = list(FaceDetector(size=96).video('a.mp4', every=0.2))
    assert [(f.path.name, f.frame, f.time) for f in results] == [
        *(('a.mp4', 0, 0), ('a.mp4', 5, 0.2), ('a.mp4', 10, 0.4))
    ]
    ids = [f.track_ids[np.argsort(f.boxes[:, 0])].tolist() for f in results]
    assert ids == [[0], [0, 1], [0, 1]]
    first = next(FaceDetector(size=96).video('a.mp4', track=False))
    assert first.track_ids is None and len(first) == 1
