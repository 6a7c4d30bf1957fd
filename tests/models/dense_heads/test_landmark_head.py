import math

import pytest
import torch
from mmengine.registry import DefaultScope
from mmyolo.registry import MODELS

from mmfacedet.engine import load_config
from mmfacedet.errors import InputError
from mmfacedet.models.dense_heads.direct_head_module import (
    compute_centred_distances,
)

FACE = torch.tensor([[0.0, 0, 20, 12, 52, 52]])
POINTS = torch.tensor([[28.0, 24, 44, 25, 36, 33, 30, 42, 42, 43]])
META = dict(ori_shape=(200, 200), scale_factor=(0.5, 0.5))


def build(name):
    cfg = load_config(name).model
    cfg.bbox_head.head_module.landmarks = True
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope('mmyolo'):
        head = MODELS.build(cfg).bbox_head
    head.head_module.init_weights()
    levels = zip(
        head.head_module.featmap_strides,
        [pred.in_channels for pred in head.head_module.preds]
        if name == 'facedet_nano'
        else head.head_module.in_channels,
        strict=True,
    )
    return head, [torch.randn(1, c, 128 // s, 128 // s) for s, c in levels]


def batch(rows):
    return dict(bboxes_labels=rows, img_metas=[{}])


def test_compute_centred_distances_converts_centre_and_size():
    raw = torch.tensor([[0.5, -1, math.log(2), math.log(3)]])
    assert compute_centred_distances(raw, 1)[0] == pytest.approx(
        [1.5, 4, 2.5, 2]
    )


@pytest.mark.slow
@pytest.mark.parametrize('name', ['facedet_nano', 'yolov8_n_face'])
def test_predict_decodes_landmark_training_targets(name):
    head, features = build(name)
    optimizer = torch.optim.Adam(head.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 150)
    for _ in range(150):
        optimizer.zero_grad()
        losses = head.loss(features, batch(torch.hstack((FACE, POINTS))))
        sum(losses.values()).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        (actual,) = head.eval().predict_by_feat(
            *head(features), batch_img_metas=[META]
        )
    assert actual.bboxes[0] == pytest.approx(2 * FACE[0, 2:], abs=4)
    assert actual.keypoints[0].flatten() == pytest.approx(2 * POINTS[0], abs=4)


def test_loss_skips_unknown_landmarks_and_rejects_missing_ones():
    head, features = build('facedet_nano')
    rows = torch.hstack((FACE, torch.full_like(POINTS, torch.nan)))
    assert head.loss(features, batch(rows))['loss_landmarks'] == 0
    with pytest.raises(InputError, match='landmark_file'):
        head.loss(features, batch(FACE))
