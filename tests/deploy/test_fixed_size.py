"""MMFACEDET_TEST_OPENCV may name a `pip install --target` of OpenCV 4."""

import json
import os

import cv2
import numpy as np
import onnx
import pytest

from mmfacedet import FaceDetector, InputError
from mmfacedet.deploy.fixed_size import export_fixed_size
from mmfacedet.shipped import EXAMPLE_PHOTO, SHIPPED_CHECKPOINT
from tests.commands import run_command, run_failing_command, run_python
from tests.deploy.test_export import build_untrained_model
from tests.squares import assert_same_boxes
from tests.test_manual import read_code_blocks


def test_documented_opencv_program_matches_the_detector(tmp_path):
    path = tmp_path / 'fixed.onnx'
    arguments = 'facedet_nano', SHIPPED_CHECKPOINT, '-o', path
    run_command('export', *arguments, '--fixed-size', '640x480')
    image = cv2.resize(cv2.imread(EXAMPLE_PHOTO), (640, 480))
    cv2.imwrite(tmp_path / 'class.jpg', image)
    blocks = read_code_blocks('docs/export.md', 'python')
    [program] = [block for block in blocks if 'readNetFromONNX' in block]
    opencv_path = os.environ.get('MMFACEDET_TEST_OPENCV', '')
    environment = os.environ | dict(PYTHONPATH=opencv_path)
    output = run_python('-c', program, cwd=tmp_path, env=environment)
    detector = FaceDetector('facedet_nano', score_threshold=0.4, size=640)
    expected = detector(tmp_path / 'class.jpg').boxes
    assert len(expected) > 20
    assert_same_boxes(np.array(json.loads(output)), expected, 0.1)
    with pytest.raises(InputError, match='without --fixed-size'):
        FaceDetector(path)


def test_export_fixed_size_has_only_static_non_empty_tensors(tmp_path):
    model = build_untrained_model(
        'yolov8_n_face', **{'model.data_preprocessor.mean': [90, 120, 150]}
    )
    assert export_fixed_size(model, tmp_path / 'a', 96, 64)['scores'] < 1e-4
    graph = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / 'a')).graph
    shapes = [
        [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in [*graph.input, *graph.value_info]
    ]
    assert shapes[0] == [1, 3, 64, 96]
    assert all(map(all, shapes))


@pytest.mark.parametrize('size', ['0', '640x481', '8192', 'wide'])
def test_export_rejects_invalid_fixed_size(capsys, size):
    arguments = 'export', 'a.pth', '-o', 'a.onnx', '--fixed-size', size
    assert 'multiples of 32' in run_failing_command(capsys, *arguments)
