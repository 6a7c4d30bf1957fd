import json

import cv2
import numpy as np
import onnx
import pytest
import torch
from mmdet.apis import inference_detector
from mmyolo.registry import MODELS

from mmfacedet import FaceDetector
from mmfacedet.config.loading import iterate_dicts
from mmfacedet.deploy.export import export
from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.deploy.verification import verify_file
from mmfacedet.engine import load_config
from mmfacedet.errors import InputError
from mmfacedet.shipped import SHIPPED_CHECKPOINT, SHIPPED_ONNX
from tests.commands import run_command, run_failing_command
from tests.squares import load_portrait


def build_untrained_model(name, **options):
    """Build a narrow model whose outputs depend on its input."""
    cfg = load_config(name, options)
    for node in iterate_dicts(cfg.model):
        if 'widen_factor' in node:
            node.widen_factor /= 2
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            # Or depth would blow up rounding errors.
            module.weight.data.fill_(0.3)
            module.bias.data.fill_(0.5)
    with torch.no_grad():
        model.extract_feat(torch.rand(2, 3, 256, 256))
    model.cfg = cfg
    return model.eval()


@pytest.mark.parametrize(
    'name',
    [
        'facedet_nano',
        'adyolov5_face',
        '4ac_yolov5_face',
        'gcsem_yolo_n_face',
        'yolov5_s_face',
        'yolov8_n_face',
    ],
)
def test_export_matches_mmdet_detections(tmp_path, name):
    model = build_untrained_model(name)
    model.cfg.test_dataloader.dataset.pipeline[1].long_side = 160
    export(model, tmp_path / 'model.onnx')
    image = np.random.default_rng(0).integers(0, 256, (96, 160, 3), np.uint8)
    expected = inference_detector(model, image).pred_instances[:5]
    faces = FaceDetector(
        tmp_path / 'model.onnx', score_threshold=0.02, size=160
    )(image)
    assert len(expected) == 5
    for index, box in enumerate(expected.bboxes.numpy()):
        gaps = abs(faces.boxes - box).max(1)
        gaps += 100 * abs(faces.scores - expected.scores[index].item())
        assert gaps.min() < 0.1
        if 'keypoints' in expected:
            actual_landmarks = faces.landmarks[gaps.argmin()]
            np.testing.assert_allclose(
                actual_landmarks, expected.keypoints[index], atol=0.1
            )


def test_export_subtracts_mean_in_graph(tmp_path):
    model = build_untrained_model(
        'facedet_nano', **{'model.data_preprocessor.mean': [90, 120, 150]}
    )
    assert export(model, tmp_path / 'model.onnx')['scores'] < 1e-4


def test_check_raises_on_other_weights():
    with pytest.raises(InputError, match="differ from PyTorch's"):
        verify_file(
            SHIPPED_ONNX, FaceNetwork(build_untrained_model('facedet_nano'))
        )


def test_export_command_reproduces_bundled_file(tmp_path):
    path = tmp_path / 'new' / 'nano.onnx'
    report = run_command(
        'export', 'facedet_nano', SHIPPED_CHECKPOINT, '-o', path
    )
    assert report['differences']['boxes'] < 0.1
    image = load_portrait()[0]
    actual = FaceDetector(path)(image)
    shipped = FaceDetector('facedet_nano')(image)
    np.testing.assert_allclose(actual.boxes, shipped.boxes, atol=0.05)

    model = onnx.load(path)
    onnx.checker.check_model(model)
    assert 'BatchNormalization' not in {n.op_type for n in model.graph.node}
    [note] = model.metadata_props
    note.value = json.dumps(json.loads(note.value) | dict(format=3))
    onnx.save(model, path)
    with pytest.raises(InputError, match='Upgrade'):
        FaceDetector(path)


def test_export_int8_is_smaller_and_detects_same_face(
    toy_root, tmp_path, capsys
):
    path = tmp_path / 'int8.onnx'
    command = (
        'export',
        'facedet_nano',
        SHIPPED_CHECKPOINT,
        '-o',
        path,
        '--int8',
    )
    cv2.imwrite(tmp_path / 'wall.png', np.zeros((64, 640, 3), np.uint8))
    assert 'no faces' in run_failing_command(capsys, *command, tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ['wall.png']
    report = run_command(*command, toy_root / 'WIDER_val')
    assert report['bytes'] < 0.6 * SHIPPED_ONNX.stat().st_size
    image, box = load_portrait()
    np.testing.assert_allclose(
        FaceDetector(path)(image).boxes[0], box, atol=45
    )


def test_export_writes_no_file_for_mismatched_weights(tmp_path, capsys):
    arguments = 'export', 'yolov8_n_face', SHIPPED_CHECKPOINT, '-o'
    assert 'does not fit' in run_failing_command(
        capsys, *arguments, tmp_path / 'a.onnx'
    )
    assert 'end in .onnx' in run_failing_command(
        capsys, *arguments, tmp_path / 'a.pth'
    )
    assert not list(tmp_path.iterdir())
