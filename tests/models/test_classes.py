"""Heads with named classes: their initial weights, loss and decoding."""

import numpy as np
import pytest
import torch
from mmyolo.registry import MODELS

from mmfacedet.config.tree import iterate_dicts
from mmfacedet.deploy.export import export
from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.engine import load_config
from mmfacedet.errors import InputError
from mmfacedet.inference.backends.base import OnnxBackend
from mmfacedet.models.classes import expand_class_weights

CLASS_NAMES = 'a', 'b', 'c'
CONFIGS = 'facedet_nano', 'yolov5_s_face', 'yolov8_n_face'


def build_model(name, class_names=None):
    torch.manual_seed(0)
    cfg = load_config(name, width=None if 'nano' in name else 0.125)
    if class_names:
        cfg.model.test_cfg.class_names = class_names
        for node in iterate_dicts(cfg.model):
            if 'num_classes' in node:
                node.num_classes = len(CLASS_NAMES)
    detector = MODELS.build(cfg.model)
    detector.bbox_head.head_module.init_weights()
    return detector.eval()


@pytest.mark.parametrize('name', CONFIGS)
def test_expand_class_weights_keeps_boxes_and_scores(name):
    source, target = build_model(name), build_model(name, CLASS_NAMES)
    target.load_state_dict(expand_class_weights(target, source.state_dict()))
    images = torch.randint(256, (1, 64, 128, 3), dtype=torch.uint8)
    with torch.no_grad():
        expected = FaceNetwork(source)(images)
        *actual, probabilities = FaceNetwork(target)(images)
    torch.testing.assert_close(actual, list(expected), rtol=0.01, atol=1e-5)
    np.testing.assert_allclose(probabilities, 1 / 3, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize('name', CONFIGS[1:])
def test_loss_trains_label_that_export_returns(name, tmp_path):
    detector = build_model(name, CLASS_NAMES)
    head = detector.bbox_head.train()
    images = np.random.default_rng(0).integers(0, 256, (1, 64, 64, 3), 'uint8')
    inputs = FaceNetwork(detector).normalise(torch.from_numpy(images))
    with torch.no_grad():
        features = detector.extract_feat(inputs)
    samples = dict(
        bboxes_labels=torch.tensor([[0.0, 2, 12, 12, 52, 52]]), img_metas=[{}]
    )
    optimizer = torch.optim.Adam(head.parameters(), 0.03)
    for _ in range(30):
        optimizer.zero_grad()
        sum(head.loss(features, samples).values()).backward()
        optimizer.step()
    export(detector.eval(), tmp_path / 'model.onnx')
    backend = OnnxBackend(tmp_path / 'model.onnx')
    [detections] = backend.detect_batch(images, 0)
    assert detections.class_names == CLASS_NAMES
    assert detections.labels[detections.scores.argmax()] == 2


def test_face_network_rejects_wrong_class_name_count():
    with pytest.raises(InputError, match='num_classes=3'):
        FaceNetwork(build_model('facedet_nano', ['a', 'b']))
