"""Every shipped model keeps its tensors on an accelerator, without float64."""

import pytest
import torch
from mmdet.structures import DetDataSample
from mmyolo.registry import MODELS

from mmfacedet.config.loading import iterate_dicts
from mmfacedet.engine import load_config
from mmfacedet.models import FaceCascade
from mmfacedet.shipped import shipped_configs
from tests.fake_device import (
    FAKE_DEVICE,
    FakeDeviceMode,
    is_on_device,
    move_to_fake_device,
)

# Overlapping faces, so that conflict resolution and repulsion run.
BOXES = [[4, 4, 40, 44], [10, 6, 44, 44], [30, 30, 62, 60], [50, 4, 53, 7]]


def build_batch():
    boxes = torch.tensor(BOXES * 2).float()
    image_indices = torch.arange(2).repeat_interleave(len(BOXES))
    landmarks = boxes.view(-1, 2, 2).mean(1).repeat(1, 5)
    rows = torch.column_stack(
        (image_indices, torch.zeros(len(boxes)), boxes, landmarks)
    )
    return dict(
        inputs=torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8),
        data_samples=dict(
            bboxes_labels=rows, ignored_bboxes_labels=rows[:1, :6].clone()
        ),
    )


def build_crop_batch():
    return dict(
        inputs=torch.randint(256, (2, 3, 80, 80), dtype=torch.uint8),
        data_samples=dict(
            boxes=torch.tensor([[-0.2, -0.2, 0.2, 0.2], [torch.nan] * 4]),
            landmarks=torch.zeros(2, 5, 2),
            probabilities=torch.tensor([1, torch.nan]),
        ),
    )


def run_on_fake_device(model_cfg):
    """Return a model's losses, and its predictions for one image."""
    torch.manual_seed(0)
    model = MODELS.build(model_cfg)
    batch = build_batch()
    if isinstance(model, FaceCascade):
        batch = build_crop_batch()
        # An untrained first stage would propose nothing.
        model.bbox_head.head_module.preds[-1].bias.data[0] = 3
    move_to_fake_device(model)
    model.data_preprocessor._device = FAKE_DEVICE
    meta = dict(ori_shape=(64, 64), scale_factor=(1, 1))
    test_batch = dict(
        inputs=[batch['inputs'][0, :, :64, :64]],
        data_samples=[DetDataSample(metainfo=meta)],
    )
    with FakeDeviceMode(), torch.no_grad():
        losses = model(**model.data_preprocessor(batch, True), mode='loss')
        [sample] = model.eval().test_step(test_batch)
    return losses, sample.pred_instances


@pytest.fixture(scope='module')
def result_cache():
    """Results by model config, since many configs share one model."""
    return {}


@pytest.mark.parametrize(
    'operation, message',
    [
        (lambda x: x + torch.ones(2), 'mixes host and device'),
        (lambda x: torch.ones(2)[x.long()], 'device index on host'),
        (lambda x: (2 * x).numpy(), 'numpy'),
        (lambda x: x.double(), 'float64'),
    ],
)
def test_fake_device_raises_on_misplaced_tensor(operation, message):
    with FakeDeviceMode(), pytest.raises(AssertionError, match=message):
        operation(torch.ones(2, device=FAKE_DEVICE))


@pytest.mark.filterwarnings('ignore:.*CUDA is not available')
@pytest.mark.parametrize('name', shipped_configs())
def test_loss_and_predict_stay_on_device(name, result_cache):
    model_cfg = load_config(name).model
    model_cfg.test_cfg.score_thr = 1e-9
    for node in iterate_dicts(model_cfg):
        for key in node.keys() & {'widen_factor', 'deepen_factor'}:
            node[key] = 0.25
        node.pop('loss_weight', None)
    key = repr(model_cfg)
    if key not in result_cache:
        result_cache[key] = run_on_fake_device(model_cfg)
    losses, predictions = result_cache[key]
    assert all(map(is_on_device, losses.values()))
    assert all(loss.isfinite() for loss in losses.values())
    assert len(predictions) > 0
    assert all(map(is_on_device, predictions.values()))
