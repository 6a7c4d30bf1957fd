"""Installs mmfacedet-lite with pip, and runs it outside the checkout.

One environment serves all tests, and its packages come through pip's cache.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import zipfile
from email import message_from_bytes
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import pytest
from packaging.requirements import Requirement

from mmfacedet import compat
from mmfacedet.diagnosis import UPGRADE_COMMAND
from mmfacedet.formats.widerface_submission import write_submission
from mmfacedet.shipped import SHIPPED_CHECKPOINT, SHIPPED_ONNX
from tests.clips import write_clip
from tests.commands import ROOT, run_program, run_python
from tests.peer_files import paint_cells, write_scrfd
from tests.squares import assert_same_boxes, load_portrait
from tests.tiny_sets import (
    FDDB_NAMES,
    WIDER_APS,
    WIDER_DETECTIONS,
    write_fddb,
    write_wider_ground_truth,
)

SOURCE_NAMES = (
    *('configs', 'mmfacedet', 'requirements', 'LICENSE', 'MANIFEST.in'),
    *('README.md', 'pyproject.toml', 'setup.py'),
)


class Environment:
    """A virtual environment without pip, which the tests' pip manages."""

    def __init__(self, root):
        self.root = root
        self.variables = dict(os.environ, PYTHONPATH='')
        self.run_program = partial(run_program, env=self.variables)
        self.command = root / 'bin/mmfacedet'

    def run_pip(self, *args):
        pip = sys.executable, '-m', 'pip', '--python', self.root / 'bin/python'
        return self.run_program(*pip, *args)

    def run_command(self, *args):
        return json.loads(self.run_program(self.command, *args, '--json'))

    def run_failing_command(self, *args):
        process = subprocess.run(
            [self.command, *args],
            capture_output=True,
            text=True,
            env=self.variables,
        )
        assert process.returncode == 1
        return process.stdout + process.stderr

    def get_site_directory(self):
        return next(self.root.glob('lib/python*/site-packages'))


@pytest.fixture(scope='module')
def wheels(tmp_path_factory):
    """Map each distribution's name to its wheel."""
    source = tmp_path_factory.mktemp('source')
    for name in SOURCE_NAMES:
        if (ROOT / name).is_dir():
            # Another test process may be writing bytecode.
            ignore = shutil.ignore_patterns('__pycache__')
            shutil.copytree(ROOT / name, source / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, source / name)
    directory = tmp_path_factory.mktemp('wheels')
    for lite in '01':
        run_python(
            *('-m', 'build', '--no-isolation', '--wheel', '-o', directory),
            source,
            cwd=directory,
            env=dict(os.environ, MMFACEDET_LITE=lite),
        )
    shutil.rmtree(source)
    return {read_metadata(path)['Name']: path for path in directory.iterdir()}


@pytest.fixture(scope='module')
def lite(wheels, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp('lite'))
    run_python('-m', 'venv', '--without-pip', environment.root)
    environment.run_pip('install', '--no-compile', wheels['mmfacedet-lite'])
    yield environment
    shutil.rmtree(environment.root)


@pytest.fixture(autouse=True)
def work_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path('photos').mkdir()
    cv2.imwrite('photos/a.png', load_portrait()[0])


def read_metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [n for n in archive.namelist() if n.endswith('/METADATA')]
        return message_from_bytes(archive.read(name))


def test_lite_requirements_are_subset_of_full_without_torch(wheels):
    full, lite = (
        set(read_metadata(wheels[name]).get_all('Requires-Dist'))
        for name in ('mmfacedet', 'mmfacedet-lite')
    )
    assert lite - full == {'opencv-python-headless'}
    assert {Requirement(line).name for line in full - lite} >= {
        *('torch', 'torchvision', 'opencv-python'),
        *('mmcv-lite', 'mmdet', 'mmengine', 'mmyolo'),
    }


def test_wheels_hold_every_file_of_the_package(wheels):
    expected = {
        path.relative_to(ROOT).as_posix()
        for path in (ROOT / 'mmfacedet').rglob('*.*')
        if path.parent.name != '__pycache__' and not path.name.startswith('.')
    }
    for wheel in wheels.values():
        with zipfile.ZipFile(wheel) as archive:
            assert expected - set(archive.namelist()) == set()


def test_lite_environment_is_small_and_has_no_torch(lite):
    site = lite.get_site_directory()
    assert not [*site.glob('torch*'), *site.glob('scipy*')]
    names = {path.name.partition('-')[0] for path in site.glob('mm*')}
    assert names == {'mmfacedet', 'mmfacedet_lite'}
    # Bytecode is excluded, since it depends on what has run. With pip and
    # whole disk blocks it adds about 75 MB, for a limit of 600 MB in all.
    files = [path for path in site.rglob('*') if path.suffix != '.pyc']
    assert sum(path.stat().st_size for path in files) < 525e6


@pytest.mark.skipif(sys.platform != 'linux', reason='reads /proc')
def test_lite_loads_no_system_graphics_library(lite):
    script = (
        'import av, cv2, onnxruntime, pillow_heif; '
        "print(open('/proc/self/maps').read())"
    )
    maps = lite.run_program(lite.root / 'bin/python', '-c', script)
    assert 'cv2' in maps
    for library in 'libGL.so', 'libglib-2.0.so', 'libX11.so', 'libxcb.so':
        assert library not in maps


def test_lite_detect_finds_face(lite):
    [file] = lite.run_command('detect', 'photos', '-o', 'out')['files']
    boxes = np.array([file['faces'][0]['box']])
    assert_same_boxes(boxes, [load_portrait()[1]], 45)
    assert Path('out/drawn/a.jpg').is_file()


def test_lite_detect_runs_fixed_size_third_party_model(lite):
    model = write_scrfd(Path('scrfd.onnx'))
    cv2.imwrite('cell.png', paint_cells(64, 96, [(48, 16)]))
    arguments = 'cell.png', '--model', model, '--size', 96
    assert lite.run_command('detect', *arguments)['faces'] == 1


def test_lite_blur_redacts_image_and_video(lite):
    image, box = load_portrait()
    write_clip(Path('photos/b.mp4'), [image] * 2)
    result = lite.run_command('blur', 'photos', '-o', 'out', '--method=fill')
    assert [file['frames'] for file in result['files']] == [1, 2]
    assert all(file['count'] for file in result['files'])
    x, y = np.reshape(box, (2, 2)).mean(0).astype(int)
    assert cv2.imread('out/a.png')[y, x].tolist() == [0, 0, 0]


def test_lite_review_serves_page_and_exports_redacted_image(lite):
    arguments = 'photos', '-o', 'out', '--method=fill', '--no-browser'
    opener = build_opener(ProxyHandler({}))

    def send_request(path, method='GET'):
        headers = {'Origin': url.rsplit('/', 2)[0]}
        request = Request(url + path, headers=headers, method=method)
        with opener.open(request, timeout=60) as response:
            return response.read()

    def wait_for_job(name):
        deadline = time.monotonic() + 60
        while json.loads(send_request('api/status'))[name]['isRunning']:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with subprocess.Popen(
        [lite.command, 'review', *arguments],
        stdout=subprocess.PIPE,
        text=True,
        env=lite.variables,
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert b'review.js' in send_request('')
            wait_for_job('detection')
            send_request('api/export', 'POST')
            wait_for_job('export')
        finally:
            process.terminate()
    x, y = np.reshape(load_portrait()[1], (2, 2)).mean(0).astype(int)
    assert cv2.imread('out/a.png')[y, x].tolist() == [0, 0, 0]


def test_lite_data_check_reads_output_of_label(lite):
    labelled = lite.run_command('label', 'photos', '-o', 'labels')
    checked = lite.run_command('data', 'check', labelled['output'])
    assert checked['images'] == 1
    assert labelled['faces'] == 1
    assert checked['faces'] == 1 + labelled['ignored']


def test_lite_eval_scores_both_benchmarks(lite):
    write_submission('results', WIDER_DETECTIONS)
    ground_truth = write_wider_ground_truth(Path('ground_truth'))
    aps = lite.run_command(
        'eval', 'widerface', 'results', '--gt', ground_truth
    )
    assert aps['hard'] == pytest.approx(WIDER_APS['hard'])
    write_fddb(Path('fddb'))
    blocks = [f'{name}\n1\n100 40 40 60 1\n' for name in FDDB_NAMES]
    Path('fddb.txt').write_text(''.join(blocks))
    scores = lite.run_command('eval', 'fddb', 'fddb.txt', '--root', 'fddb')
    assert scores['discrete'] == 1


def test_lite_doctor_finds_no_problem(lite):
    diagnosis = lite.run_command('doctor')
    assert (diagnosis['install'], diagnosis['problems']) == ('lite', [])


@pytest.mark.parametrize(
    'arguments',
    [
        ('train', 'facedet_nano'),
        ('test', 'facedet_nano', SHIPPED_CHECKPOINT),
        ('export', 'facedet_nano', SHIPPED_CHECKPOINT, '-o', 'a.onnx'),
        ('info', 'facedet_nano'),
        ('anchors', 'yolov5_s_face'),
        ('report', 'photos', '--gt', 'photos', '-o', 'a.html'),
        ('heatmap', 'photos', '-o', 'a.png'),
        ('compare', 'photos', '--models', SHIPPED_ONNX, '-o', 'a.png'),
        ('study', 'facedet_nano'),
        ('demo',),
        ('detect', 'photos', '--checkpoint', SHIPPED_CHECKPOINT),
    ],
    ids=lambda arguments: arguments[0],
)
def test_lite_names_full_install_for_other_commands(lite, arguments):
    message = lite.run_failing_command(*arguments)
    assert 'needs the full install' in message
    assert UPGRADE_COMMAND in message
    assert 'Traceback' not in message


@pytest.mark.skipif(
    compat.has_compiled_ops(), reason="conda's PyTorch needs conda's libraries"
)
def test_upgrade_from_lite_gives_working_full_install(lite, wheels, tmp_path):
    # The other tests need the original, so this changes a hard-linked copy.
    full = Environment(tmp_path / 'full')
    run_python('-m', 'venv', '--without-pip', full.root)
    site = full.get_site_directory()
    shutil.copytree(
        lite.get_site_directory(),
        site,
        copy_function=os.link,
        dirs_exist_ok=True,
    )
    uninstall, install = UPGRADE_COMMAND.split(' && ')
    full.run_pip(*uninstall.split()[1:])
    assert not list(site.glob('cv2/*.so')) + list(site.glob('mmfacedet*-info'))
    # PyTorch and OpenMMLab take gigabytes, so the tests' copies are shared.
    assert install == 'pip install .'
    full.run_pip('install', '--no-deps', wheels['mmfacedet'], 'opencv-python')
    (site / 'shared.pth').write_text(sysconfig.get_path('purelib'))
    diagnosis = full.run_command('doctor')
    assert (diagnosis['install'], diagnosis['problems']) == ('full', [])
    assert diagnosis['nms_ran_on']
    assert full.run_command('detect', 'photos')['faces'] > 0
    assert UPGRADE_COMMAND in (ROOT / 'docs/install.md').read_text()
