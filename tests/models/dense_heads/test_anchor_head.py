import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.config import ConfigDict
from mmengine.registry import init_default_scope
from mmyolo.models import YOLOv5Head

from mmfacedet.models import FaceAnchorHead

HEIGHT, WIDTH = 96, 160
STRIDES = (8, 16, 32)
METAS = [dict(batch_input_shape=(HEIGHT, WIDTH))] * 2
NONE = torch.zeros(0, 6)


def build(head_class=FaceAnchorHead, classes=1, **settings):
    init_default_scope('mmyolo')
    module = dict(type='YOLOv5HeadModule', num_classes=classes, in_channels=8)
    return head_class(module, **settings)


def outputs(classes=1, size=(HEIGHT, WIDTH), fill=torch.randn, device='cpu'):
    """Class, box and objectness maps for a batch of two."""
    return [
        [
            fill(2, 3 * k, size[0] // s, size[1] // s)
            .to(device)
            .requires_grad_()
            for s in STRIDES
        ]
        for k in (classes, 4, 1)
    ]


@pytest.mark.slow
@given(st.integers(0, 10_000), st.sampled_from([1, 3]))
def test_loss_and_gradients_match_upstream(seed, classes):
    torch.manual_seed(seed)
    # One face an image, as MMYOLO resolves shared priors arbitrarily.
    centres = torch.rand(2, 2) * torch.tensor([WIDTH, HEIGHT])
    halves = (3 + 60 * torch.rand(2, 1) ** 2) * (1 + torch.rand(2, 2) / 3)
    rows = torch.column_stack(
        (
            torch.arange(2),
            torch.randint(classes, (2,)),
            centres - halves,
            centres + halves,
        )
    )
    maps = outputs(classes)
    results = []
    for head_class in (FaceAnchorHead, YOLOv5Head):
        losses = build(head_class, classes).loss_by_feat(
            *maps, rows.clone(), METAS
        )
        losses = {name: loss.sum() for name, loss in losses.items()}
        gradients = torch.autograd.grad(
            sum(losses.values()), [*maps[1], *maps[2]]
        )
        results.append((losses, gradients))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5)


def test_nwd_loss_receives_pixels_on_every_level():
    anchors = [[(s * 8, s * 8)] * 3 for s in (1, 8, 64)]
    head = build(
        loss_bbox=dict(type='NWDLoss'),
        prior_generator=dict(
            type='mmdet.YOLOAnchorGenerator',
            base_sizes=anchors,
            strides=STRIDES,
        ),
    )
    for stride, (side, _) in zip(
        STRIDES, (a[0] for a in anchors), strict=True
    ):
        # Zero logits give the anchor in its cell; the face is 2 px wider.
        centre, half = 1.5 * stride, side / 2
        box = [centre - half - 1, centre - half, centre + half + 1]
        rows = torch.tensor([[0, 0, *box, centre + half]])
        losses = head.loss_by_feat(*outputs(fill=torch.zeros), rows, METAS)
        expected = 2 * (1 - math.exp(-1 / 12.8))
        assert losses['loss_bbox'].item() == pytest.approx(expected, rel=1e-4)


def objectness_gradient(faces, ignored, device='cpu'):
    maps = outputs(fill=torch.zeros, device=device)
    losses = (
        build()
        .to(device)
        .loss_by_feat(*maps, faces.to(device), METAS, ignored.to(device))
    )
    losses['loss_obj'].backward()
    return maps[2][0].grad.cpu(), losses


def test_loss_excludes_ignored_face(device):
    face = torch.tensor([[1.0, 0, 32, 16, 64, 56]])
    gradient, losses = objectness_gradient(NONE, face, device)
    silent = torch.zeros_like(gradient, dtype=torch.bool)
    silent[1, :, 2:7, 4:8] = True
    assert torch.equal(gradient == 0, silent)
    assert (gradient[~silent] > 0).all()
    assert losses['loss_bbox'] == 0


def test_loss_keeps_face_inside_ignored_region():
    face = torch.tensor([[0.0, 0, 39, 29.5, 49, 42.5]])
    everything = torch.tensor([[0.0, 0, 0, 0, WIDTH, HEIGHT]])
    gradient, _ = objectness_gradient(face, everything)
    assert gradient[0].nonzero()[:, 1:].unique(dim=0).tolist() == [[4, 5]]
    assert gradient[0, 0, 4, 5] < 0


def test_loss_assigns_positive_to_face_below_smallest_anchor():
    speck = torch.tensor([[0.0, 0, 43, 35, 45, 37]])
    maps = outputs(fill=torch.zeros)
    build().loss_by_feat(*maps, speck, METAS)['loss_bbox'].backward()
    touched = maps[1][0].grad.nonzero()
    assert touched[:, 2:].unique(dim=0).tolist() == [[4, 5]]
    assert (touched[:, 1] < 4).all()  # The smallest anchor only.


@pytest.mark.parametrize('cap', [None, -1])
@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
def test_predict_decodes_every_face_of_dense_image(cap, dtype, device):
    head = build(
        test_cfg=ConfigDict(
            multi_label=False,
            score_thr=0.02,
            nms=dict(type='nms', iou_threshold=0.5),
            max_per_img=cap,
        )
    ).to(device)
    with torch.no_grad():
        maps = outputs(size=(640, 640), fill=torch.zeros, device=device)
        for level in maps[2]:
            level.fill_(-20)
        maps[2][0][0, 0, 30:, 1::2] = 5
        maps = [[level.to(dtype) for level in part] for part in maps]
        meta = dict(ori_shape=(700, 700), scale_factor=(1, 1))
        actual, empty = head.predict_by_feat(*maps, batch_img_metas=[meta] * 2)
    assert (len(actual), len(empty)) == (2000, 0)
    assert actual.bboxes.amax(0).tolist() == [631, 629.5, 641, 642.5]
