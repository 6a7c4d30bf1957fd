"""`detect` and `blur` preserve the user's files, and continue after errors."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmfacedet.cli import main
from mmfacedet.inference import detector
from mmfacedet.inference.batch.journal import JOURNAL_NAME
from mmfacedet.media.output_directory import MANIFEST_NAME
from tests.clips import RedSquareDetector, make_scene, write_clip
from tests.commands import run_command, run_failing_command

COMMANDS = ['detect', 'blur']


@pytest.fixture(autouse=True)
def backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        detector, 'load_backend', lambda *_: RedSquareDetector()
    )


def write_image(name, image=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pixels = make_scene() if image is None else image
    Image.fromarray(pixels[..., ::-1]).save(name, **options)


def read_tree(root='.'):
    paths = filter(Path.is_file, Path(root).rglob('*'))
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in paths
        if path.name not in (MANIFEST_NAME, JOURNAL_NAME)
    }


def run_with_errors(capsys, *args):
    assert main([*args, '--json']) == 1
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ('command', 'original'),
    [
        ('blur p -o p/trip', 'p/trip/b.jpg'),
        ('blur p -o .', 'b.jpg'),
        ('blur p/b.jpg -o q', 'q/b.jpg'),
        ('blur p -o q', 'q/v.mp4'),
        ('detect p -o p --save crops', 'p/crops/b_0.jpg'),
        ('detect p -o q --save crops', 'q/crops/v.ts/000001_0.jpg'),
        ('detect p -o q --save yolo', 'q/labels/v.ts/000000.txt'),
        ('detect p -o q --save csv', 'q/faces.csv'),
        ('detect p -o q', 'q/faces.json'),
        ('detect p -o q', 'q/drawn/b.jpg'),
        ('detect p -o q', 'q/drawn/v.mp4'),
    ],
)
def test_users_file_is_replaced_only_with_overwrite(capsys, command, original):
    write_image('p/a.jpg')
    write_image('p/b.jpg')
    write_clip(Path('p/v.ts'), [make_scene()] * 9)
    Path(original).parent.mkdir(parents=True, exist_ok=True)
    Path(original).write_text('original')
    before, arguments = read_tree(), command.split()
    assert f'{original} was not written by' in run_failing_command(
        capsys, *arguments
    )
    assert read_tree() == before
    run_command(*arguments, '--overwrite')
    assert Path(original).read_bytes() != b'original'
    run_command(*arguments)


def test_detect_deletes_no_crop_of_the_user():
    write_image('q/a.png')
    for name in 'q/crops/a_1.jpg', 'q/crops/other_0.jpg':
        write_image(name)
    before = read_tree()
    run_command('detect', 'q', '-o', 'q', '--save', 'crops', '--overwrite')
    assert before.items() < read_tree().items()


@pytest.mark.parametrize('command', COMMANDS)
def test_unreadable_files_are_skipped_and_counted(capsys, command):
    write_image(os.fsdecode(b'in/caf\xe9.png'))
    write_clip(Path(os.fsdecode(b'in/vid\xe9o.mp4')), [make_scene()])
    os.mkfifo('in/b.jpg')
    os.mkfifo('in/c.mp4')
    Path('in/d.jpg').symlink_to('d.jpg')
    Path('in/cycle').symlink_to('..')
    Path('in/notes.txt').touch()
    assert main([command, 'in', '-o', 'out']) == 1
    summary = '3 skipped; ignored 1 file with another suffix (.txt)'
    assert summary in capsys.readouterr().out
    report = run_with_errors(capsys, command, 'in', '-o', 'out')
    assert [file['count'] for file in report['files']] == [1, 1]
    assert [file['file'] for file in report['skipped']] == [
        *('in/b.jpg', 'in/c.mp4', 'in/d.jpg')
    ]
    assert report['ignored'] == ['in/notes.txt']


@pytest.mark.parametrize('command', COMMANDS)
@pytest.mark.parametrize('name', ['a.avif'])
def test_damaged_image_is_skipped(capsys, command, name):
    write_image(f'in/{name}')
    write_image('in/b.png')
    data = Path('in', name).read_bytes()
    start = data.index(b'mdat') + 4
    Path('in', name).write_bytes(data[:start] + b'\xff' * len(data[start:]))
    report = run_with_errors(capsys, command, 'in', '-o', 'out')
    assert [file['file'] for file in report['files']] == ['in/b.png']
    assert 'not a readable image' in report['skipped'][0]['error']


@pytest.mark.parametrize('command', COMMANDS)
@pytest.mark.parametrize('missing_bytes', [2, 60])
def test_truncated_jpeg_is_processed_with_a_note(
    capsys, command, missing_bytes
):
    image = make_scene()
    image[48:] = np.random.default_rng(0).integers(256, size=(16, 96, 1))
    write_image('a.jpg', image)
    os.truncate('a.jpg', Path('a.jpg').stat().st_size - missing_bytes)
    (file,) = run_command(command, 'a.jpg', '-o', 'out')['files']
    assert file['count'] == 1 and 'truncated' in file['notes'][0]
    assert 'Note: a.jpg: truncated' in capsys.readouterr().err


def test_blur_skips_an_image_too_wide_for_its_format(capsys):
    write_image('in/a.webp', np.zeros((2, 16_400, 3), np.uint8), format='PNG')
    write_image('in/b.webp')
    report = run_with_errors(capsys, 'blur', 'in', '-o', 'out', '--size', '96')
    assert 'cannot be written as WEBP' in report['skipped'][0]['error']
    assert list(read_tree('out')) == ['b.webp']


def test_detect_skips_a_name_too_long_for_its_crops(capsys):
    write_image(f'in/{"a" * 251}.jpg')
    write_image('in/b.jpg')
    options = '-o', 'out', '--save', 'crops', 'drawn', 'json'
    run_with_errors(capsys, 'detect', 'in', *options)
    tree = read_tree('out')
    assert sorted(tree) == ['crops/b_0.jpg', 'drawn/b.jpg', 'faces.json']
    assert len(json.loads(tree['faces.json'])['images']) == 1


def fail_on_call(monkeypatch, call_index, error):
    class FailingFinder(RedSquareDetector):
        def detect_in_image(self, image, threshold):
            detections = super().detect_in_image(image, threshold)
            if self.calls - 1 == call_index:
                raise error
            return detections

    monkeypatch.setattr(detector, 'load_backend', lambda *_: FailingFinder())


def test_detect_keeps_no_frame_of_a_failed_video(capsys, monkeypatch):
    write_image('in/b.png')
    write_clip(Path('in/a.mp4'), [make_scene()] * 5)
    fail_on_call(monkeypatch, 3, RuntimeError('no memory'))
    options = '--size', '96', '--save', 'json', 'csv', 'yolo', 'drawn'
    report = run_with_errors(capsys, 'detect', 'in', '-o', 'out', *options)
    assert report['skipped'][0]['error'] == 'in/a.mp4: RuntimeError: no memory'
    tree = read_tree('out')
    assert sorted(tree) == [
        *('drawn/b.jpg', 'faces.csv', 'faces.json', 'labels/b.txt')
    ]
    (image,) = json.loads(tree['faces.json'])['images']
    _, row = tree['faces.csv'].decode().splitlines()
    assert image['file'] == row.split(',')[0] == 'in/b.png'


@pytest.mark.parametrize('command', COMMANDS)
def test_interrupt_prints_one_line_and_leaves_no_file(
    capsys, monkeypatch, command
):
    write_clip(Path('a.mp4'), [make_scene()] * 40)
    fail_on_call(monkeypatch, 30, KeyboardInterrupt)
    assert main([command, 'a.mp4', '-o', 'out', '--size', '96']) == 130
    assert capsys.readouterr().err == 'mmfacedet: interrupted\n'
    assert not read_tree('out')


@pytest.mark.parametrize('command', COMMANDS)
def test_broadcast_and_raw_streams_are_found_in_a_directory(command):
    Path('in').mkdir()
    for name in 'a.vob', 'b.mxf', 'c.m2v', 'd.h264':
        codec = 'libx264' if name == 'd.h264' else 'mpeg2video'
        write_clip(Path('in', name), [make_scene()] * 12, codec=codec)
    report = run_command(command, 'in', '-o', 'out', '--size', '96')
    assert [(f['frames'], f['count']) for f in report['files']] == [
        (12, 1)
    ] * 4


@pytest.mark.parametrize(
    ('name', 'times'), [('a.gif', [0, 0.05]), ('a.tif', [0, 0])]
)
def test_detect_reads_every_page(name, times):
    second = Image.fromarray(make_scene()[..., ::-1])
    options = dict(save_all=True, append_images=[second], duration=50)
    write_image(name, make_scene(side=0), **options)
    (file,) = run_command('detect', name, '-o', 'out')['files']
    assert (file['count'], file['frames']) == (1, 2)
    records = json.loads(Path('out/faces.json').read_text())['images']
    assert [record['time'] for record in records] == times
    assert [len(record['faces']) for record in records] == [0, 1]
    with Image.open(f'out/drawn/{name}') as drawn:
        drawn.seek(1)
        assert drawn.convert('RGB').getpixel((24, 24)) == (0, 255, 0)
