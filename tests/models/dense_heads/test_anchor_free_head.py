import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope

from benchmarks.assigner import SETTINGS, make_batch
from mmfacedet.errors import InputError
from mmfacedet.models.dense_heads.anchor_free_head import (
    FaceAnchorFreeHead,
    YOLOv8Head,
)
from mmfacedet.models.losses.wiou_loss import WIoUv3Loss

STRIDES = (4, 8, 16, 32)
STOCK = dict(type='BatchTaskAlignedAssigner', **SETTINGS)
ATW = dict(type='ATWAssigner', **SETTINGS)
NONE = torch.zeros(0, 6)


@pytest.fixture(autouse=True)
def mmyolo_scope():
    with DefaultScope.overwrite_default_scope('mmyolo'):
        yield


def build(
    head_class=FaceAnchorFreeHead,
    assigner=ATW,
    strides=STRIDES,
    module='FaceAnchorFreeHeadModule',
    classes=1,
    **settings,
):
    torch.manual_seed(0)
    generator = dict(type='mmdet.MlvlPointGenerator', strides=strides)
    head = head_class(
        dict(
            type='YOLOv8HeadModule' if head_class is YOLOv8Head else module,
            num_classes=classes,
            in_channels=[8] * len(strides),
            featmap_strides=strides,
        ),
        train_cfg=ConfigDict(assigner=assigner | dict(num_classes=classes)),
        **dict(prior_generator=generator) | settings,
    )
    head.head_module.init_weights()
    return head


def features(strides=STRIDES, device='cpu', size=(64, 96)):
    torch.manual_seed(1)
    shapes = [(2, 8, size[0] // s, size[1] // s) for s in strides]
    return [torch.randn(shape).to(device) for shape in shapes]


def crowd(faces=8, sides=(20, 50), classes=1):
    boxes = make_batch(2, faces, sides, (64, 96))[4].flatten(0, 1)
    numbers = torch.arange(len(boxes))
    return torch.column_stack((numbers // faces, numbers % classes, boxes))


def samples(rows, device='cpu'):
    return dict(bboxes_labels=rows.to(device), img_metas=[{}, {}])


def score_gradients(head, rows, ignored=None):
    """Return the class loss's gradient on the stride-4 and stride-32 maps."""
    outputs = head(features())
    losses = head.loss_by_feat(*outputs, rows, [{}, {}], ignored)
    gradients = torch.autograd.grad(losses['loss_cls'], outputs[0])
    return gradients[0][:, 0], gradients[-1][:, 0]


@pytest.mark.parametrize(
    'strides, module, classes, assigner',
    [
        (STRIDES, 'FaceAnchorFreeHeadModule', 1, STOCK),
        (STRIDES[1:], 'YOLOv8HeadModule', 3, STOCK),
        (STRIDES, 'FaceAnchorFreeHeadModule', 1, ATW),
    ],
)
def test_loss_and_gradients_match_upstream(strides, module, classes, assigner):
    results = []
    for head_class in (FaceAnchorFreeHead, YOLOv8Head):
        head = build(head_class, assigner, strides, module, classes)
        losses = head.loss(features(strides), samples(crowd(classes=classes)))
        sum(losses.values()).backward()
        results.append((losses, [p.grad for p in head.parameters()]))
    assert min(results[0][0].values()) > 0
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def test_inference_outputs_match_upstream():
    actual, upstream = build().eval(), build(YOLOv8Head).eval()
    torch.testing.assert_close(actual(features()), upstream(features()))


@pytest.mark.parametrize('head_class', [FaceAnchorFreeHead, YOLOv8Head])
def test_loss_excludes_easy_negatives_with_filter(head_class):
    rows = torch.tensor([[0, 0, 16, 16, 48, 48.0]])
    fine, coarse = score_gradients(build(head_class), rows)
    assert (fine[0, 4:12, 4:12] != 0).all()
    assert fine.count_nonzero() == 64
    assert (coarse > 0).any()
    fine, _ = score_gradients(
        build(head_class, ATW | dict(percentile=None)), rows
    )
    assert (fine != 0).all()


def test_loss_excludes_ignored_faces():
    head = build(assigner=ATW | dict(percentile=None))
    ignored = torch.tensor([[1, 0, 16, 8, 48, 24.0]])
    tiny = torch.tensor([[1, 0, 21, 13, 23, 15.0]])
    fine, _ = score_gradients(head, tiny, ignored)
    expected = torch.ones_like(fine)
    expected[1, 2:6, 4:12] = 0
    expected[1, 3, 5] = -1  # A real face inside it stays positive.
    assert torch.equal(fine.sign(), expected)


@pytest.mark.parametrize(('score', 'excess'), [(0.2, 0), (0.9, 0.6)])
def test_max_ignored_score_penalises_only_the_excess(score, excess):
    head = build(assigner=ATW | dict(percentile=None), max_ignored_score=0.3)
    for branch in head.head_module.cls_preds:
        torch.nn.init.zeros_(branch[-1].weight)
        torch.nn.init.constant_(branch[-1].bias, torch.tensor(score).logit())
    ignored = torch.tensor([[1, 0, 16, 8, 48, 24.0]])
    fine, _ = score_gradients(head, NONE, ignored)
    expected = torch.full_like(fine, score)
    expected[1, 2:6, 4:12] = excess
    torch.testing.assert_close(fine, expected)


def test_box_loss_receives_corners_in_pixels():
    head = build(loss_bbox=dict(type='NWDLoss'))
    for branch in head.head_module.reg_preds:
        torch.nn.init.zeros_(branch[-1].weight)
    # The one positive, at (22, 14), predicts a square of 60 pixels.
    losses = head.loss(
        features(), samples(torch.tensor([[0, 0, 21, 13, 23, 15.0]]))
    )
    nwd = torch.tensor(-29 * 2**0.5 / 12.8).exp()
    torch.testing.assert_close(losses['loss_bbox'], 2 * 0.25 * (1 - nwd))


@pytest.mark.parametrize(
    'loss',
    [
        dict(type='IoULoss'),
        dict(type='WIoUv3Loss'),
        dict(type='mmdet.GIoULoss'),
        dict(type='mmdet.L1Loss'),
        dict(
            type='MixedBoxLoss',
            losses=dict(ciou=dict(type='IoULoss'), nwd=dict(type='NWDLoss')),
        ),
    ],
    ids=lambda loss: loss['type'],
)
@pytest.mark.parametrize('faces', [0, 60])
def test_loss_gives_every_parameter_a_gradient(loss, faces, device):
    head = build(loss_bbox=loss, loss_repulsion=dict(type='RepulsionLoss'))
    head.to(device)
    calls = []
    head.loss_bbox.register_forward_hook(lambda *_: calls.append(1))
    rows = crowd(faces, (2, 50)) if faces else NONE
    maps = features(device=device, size=(64, 64))
    losses = head.loss(maps, samples(rows, device))
    sum(losses.values()).backward()
    assert calls == [1]
    assert losses.pop('loss_cls') > 0
    assert [bool(value > 0) for value in losses.values()] == [faces > 0] * 3
    assert all(p.grad.isfinite().all() for p in head.parameters())


@pytest.mark.slow
def test_head_keeps_boxes_in_float32_under_bfloat16(device):
    head = build(loss_bbox=dict(type='WIoUv3Loss')).to(device)
    assert isinstance(head.loss_bbox, WIoUv3Loss)
    maps = features(device=device, size=(32, 1056))
    # bfloat16 counts in eights here, and would miss the face.
    batch = samples(torch.tensor([[0, 0, 1041, 13, 1043, 15.0]]), device)
    expected = head.loss(maps, batch)
    with torch.autocast(device, torch.bfloat16):
        losses = head.loss(maps, batch)
        assert head(maps)[1][0].dtype == torch.float32
    torch.testing.assert_close(losses, expected, rtol=0.03, atol=0)


def test_loss_accepts_input_size_change_between_steps():
    head, batch = build(), samples(crowd())
    head.loss(features(size=(96, 64)), batch)
    assert head.loss(features(), batch) == build().loss(features(), batch)


def test_head_rejects_invalid_settings():
    generator = dict(type='mmdet.MlvlPointGenerator', strides=[8, 16, 32])
    with pytest.raises(InputError, match=r'\[8, 16, 32\] differ'):
        build(prior_generator=generator)
    with pytest.raises(InputError, match="not 'BatchATSSAssigner'"):
        build(assigner=dict(type='BatchATSSAssigner'))
