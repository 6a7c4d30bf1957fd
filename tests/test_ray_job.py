"""Runs the Ray Data job of docs/large-jobs.md, on this machine."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from mmfacedet import FaceDetector
from mmfacedet.shipped import EXAMPLE_PHOTO
from tests.commands import run_python
from tests.squares import assert_same_boxes
from tests.test_manual import read_code_blocks


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get('MMFACEDET_TEST_RAY'),
    reason='starts Ray; set MMFACEDET_TEST_RAY=1',
)
def test_ray_job_writes_boxes_and_errors(tmp_path):
    (tmp_path / 'photos').mkdir()
    shutil.copy(EXAMPLE_PHOTO, tmp_path / 'photos/class.jpg')
    (tmp_path / 'photos/broken.jpg').write_text('no image')
    # Without this file, Ray queries the cloud providers' metadata addresses.
    (tmp_path / 'ray_bootstrap_config.yaml').write_text('max_workers: 0')
    [program] = read_code_blocks('docs/large-jobs.md', 'python')
    program = program.replace(
        'ray.init(', 'ray.init(num_cpus=2, object_store_memory=10**8, '
    )
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory() as ray_directory:
        environment = os.environ | dict(
            HOME=str(tmp_path),
            RAY_ADDRESS='local',
            RAY_TMPDIR=ray_directory,
            # On every platform, this makes Ray use the loopback address.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER='0',
        )
        run_python('-c', program, cwd=tmp_path, env=environment, timeout=300)
    rows = {
        Path(row['path']).name: row
        for path in (tmp_path / 'faces').iterdir()
        for row in map(json.loads, path.read_text().splitlines())
    }
    assert 'not a readable image' in rows['broken.jpg']['error']
    expected = FaceDetector()(EXAMPLE_PHOTO).boxes
    assert_same_boxes(expected, rows['class.jpg']['boxes'], 0.01)
