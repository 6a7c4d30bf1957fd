import sys

import numpy as np
import pytest
import torch

from mmfacedet import FaceDetector, InputError
from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.checkpoint.loading import load_detector
from mmfacedet.checkpoint.model_config import read_model_config
from mmfacedet.checkpoint.saving import save_weights
from mmfacedet.engine import load_config
from mmfacedet.shipped import SHIPPED_CHECKPOINT
from tests.commands import run_command
from tests.squares import load_portrait


@pytest.fixture(scope='module')
def weights():
    return load_detector('facedet_nano', SHIPPED_CHECKPOINT).state_dict()


@pytest.fixture
def model_config():
    return load_config('facedet_nano').model.to_dict()


@pytest.fixture
def path(tmp_path):
    return tmp_path / 'best.pth'


def test_face_detector_uses_stored_config_and_thresholds(
    weights, model_config, path
):
    model_config['test_cfg']['nms']['iou_threshold'] = 0.45
    model_config['test_cfg']['inference_defaults'] = dict(
        score_threshold=0.55, blur_score_threshold=0.15
    )
    save_weights(path, weights, model_config)
    image = load_portrait()[0]
    expected = FaceDetector('facedet_nano', score_threshold=0.55)(image)
    for arguments in dict(model=path), dict(checkpoint=path):
        detector = FaceDetector(**arguments, use_torch=True)
        assert detector.backend.nms_iou == 0.45
        assert detector.score_threshold == 0.55
        assert detector.backend.blur_score_threshold == 0.15
    np.testing.assert_allclose(detector(image).boxes, expected.boxes, atol=0.5)


def test_export_applies_options_to_stored_config(weights, model_config, path):
    save_weights(path, weights, model_config)
    output_path = path.with_suffix('.onnx')
    run_command(
        *('export', path, '-o', output_path, '--cfg-options'),
        'model.test_cfg.inference_defaults.score_threshold=0.6',
        'model.test_cfg.inference_defaults.blur_score_threshold=0.1',
    )
    detector = FaceDetector(output_path)
    assert detector.score_threshold == 0.6
    assert detector.backend.blur_score_threshold == 0.1


@pytest.mark.parametrize('defaults', [{'score_threshold': 40}, {'score': 0.4}])
def test_face_detector_rejects_invalid_inference_defaults(
    weights, model_config, path, defaults
):
    model_config['test_cfg']['inference_defaults'] = defaults
    save_weights(path, weights, model_config)
    with pytest.raises(InputError, match='inference_defaults takes'):
        FaceDetector(path)


def test_load_detector_needs_config_for_format_1(weights, path):
    torch.save(dict(meta={'mmfacedet_format': 1}, state_dict=weights), path)
    actual = load_detector('facedet_nano', path).state_dict()
    torch.testing.assert_close(actual, weights, rtol=0, atol=0)
    with pytest.raises(InputError, match='stores no model config'):
        load_detector(None, path)


def test_load_detector_casts_half_precision(weights, model_config, path):
    half_weights = {
        name: tensor.half() if tensor.is_floating_point() else tensor
        for name, tensor in weights.items()
    }
    save_weights(path, half_weights, model_config)
    actual = load_detector(None, path).state_dict()
    torch.testing.assert_close(actual, weights, rtol=1e-3, atol=1e-6)


def test_load_detector_ignores_only_loss_state(weights, model_config, path):
    loss_state = {'bbox_head.loss_bbox.running_mean': torch.ones(())}
    save_weights(path, weights | loss_state, model_config)
    assert load_detector(None, path).state_dict().keys() == weights.keys()
    save_weights(path, weights | {'neck.extra': torch.ones(1)}, model_config)
    with pytest.raises(InputError, match=r'first neck\.extra'):
        load_detector(None, path)


@pytest.mark.parametrize(
    'override',
    [
        dict(type='this.Neck'),
        dict(_scope_='this'),
        dict(blocks=[dict(type='Unregistered')]),
        dict(type='mmdet.KnowledgeDistillationSingleStageDetector'),
        dict(type=['NanoFPN']),
    ],
)
def test_load_detector_rejects_unregistered_names(
    weights, model_config, path, override
):
    model_config['neck'].update(override)
    save_weights(path, weights, model_config)
    with pytest.raises(InputError, match=r'cannot be used: model\.neck\.'):
        load_detector(None, path)
    assert 'this' not in sys.modules


def test_initialisation_keys_are_dropped_on_save_and_read(model_config, path):
    init_cfg = dict(type='Pretrained', checkpoint='/runs/first.pth')
    model_config['backbone'].update(init_cfg=init_cfg, pretrained='/runs/a')
    save_weights(path, {'weight': torch.ones(1)}, model_config)
    assert b'/runs/' not in path.read_bytes()
    cfg = read_model_config({'meta': {'model_config': model_config}}, path)
    assert not {'init_cfg', 'pretrained'} & set(cfg.model.backbone)


def test_save_weights_omits_config_that_is_not_plain_data(path):
    save_weights(path, {'weight': torch.ones(1)}, dict(type=torch.nn.Linear))
    checkpoint = read_checkpoint(path)
    assert checkpoint['state_dict'] == {'weight': 1}
    assert read_model_config(checkpoint, path) is None


@pytest.mark.parametrize(
    'name', ['adyolov5_face', '4ac_yolov5_face', 'gcsem_yolo_n_face']
)
def test_read_model_config_accepts_paper_models(name, path):
    expected = load_config(name).model
    save_weights(path, {'weight': torch.ones(1)}, expected)
    assert read_model_config(read_checkpoint(path), path).model == expected
