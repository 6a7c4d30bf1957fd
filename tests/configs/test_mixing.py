"""Every shipped config builds, and the parts mix."""

import copy
import itertools
import json
import re

import pytest
import torch
from mmyolo.registry import MODELS

from mmfacedet.config.loading import iterate_dicts
from mmfacedet.engine import load_config
from mmfacedet.errors import InputError
from mmfacedet.shipped import shipped_configs
from tests.commands import ROOT, run_command

HEIGHT, WIDTH = 96, 160
STOCK = {
    'v5': 'mmyolo::yolov5/yolov5_s-v61_syncbn_fast_8xb16-300e_coco.py',
    'v8': 'mmyolo::yolov8/yolov8_s_syncbn_fast_8xb16-500e_coco.py',
}


def batch(faces, landmarks):
    """Two non-square images; the first has so many faces, the second none."""
    rng = torch.Generator().manual_seed(0)
    low = torch.rand(faces, 2, generator=rng) * torch.tensor([110, 50])
    sides = 3 + 40 * torch.rand(faces, 1, generator=rng) ** 6
    marks = (low + sides / 2).repeat(1, 5)
    rows = torch.column_stack((torch.zeros(faces, 2), low, low + sides))
    if landmarks:
        rows = torch.column_stack((rows, marks))
    pixels = torch.randint(256, (2, 3, HEIGHT, WIDTH), generator=rng)
    ignored = torch.tensor([[1.0, 0, 8, 8, 30, 30]])
    return dict(
        inputs=pixels.to(torch.uint8),
        data_samples=dict(bboxes_labels=rows, ignored_bboxes_labels=ignored),
    )


def narrow(model_cfg):
    model_cfg = copy.deepcopy(model_cfg)
    for node in iterate_dicts(model_cfg):
        if 'widen_factor' in node:
            node.widen_factor = min(node.widen_factor, 0.125)
    return model_cfg


def assert_trains(model_cfg, device='cpu', cases=((500, False),)):
    """Take a step for each case of a face count and a choice of bfloat16."""
    torch.manual_seed(0)
    model = MODELS.build(model_cfg).to(device).train()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    landmarks = model_cfg.bbox_head.head_module.get('landmarks')
    for faces, half in cases:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=half):
            data = model.data_preprocessor(batch(faces, landmarks), True)
            loss, terms = model.parse_losses(model(**data, mode='loss'))
        loss.backward()
        optimizer.step()
        assert loss.dtype == torch.float32
        assert loss.isfinite()
        assert (terms['loss_bbox'] > 0) == bool(faces)
        # A parameter without a gradient would stall distributed training.
        assert all(p.grad.isfinite().all() for p in model.parameters())


@pytest.fixture(scope='module')
def models():
    """The model of each shipped config, by name."""
    return {name: load_config(name).model for name in shipped_configs()}


def distinct(model_cfgs):
    return {json.dumps(c, sort_keys=True): c for c in model_cfgs}.values()


def test_every_config_builds_at_full_size(models):
    for model_cfg in distinct(models.values()):
        with torch.device('meta'):
            model = MODELS.build(model_cfg)
        assert model.bbox_head.num_classes == 1


def test_every_architecture_takes_a_step(models, device):
    # A cascade trains on crops, in tests/engine/test_cascade.py.
    detectors = [c for c in models.values() if c.type != 'FaceCascade']
    for model_cfg in distinct(map(narrow, detectors)):
        assert_trains(model_cfg, device, ((0, False), (500, True)))


def test_short_config_keeps_network_of_full_config(models):
    for name in models:
        if name.endswith('_face') and name != 'demo_face':
            short = load_config(f'{name}_short')
            assert short.train_dataloader.dataset.pipeline[0].size == 256
            assert 'momentum' not in short.optim_wrapper.optimizer
            assert short.model.backbone == models[name].backbone
            assert short.model.neck == models[name].neck


@pytest.mark.parametrize(
    ('name', 'millions', 'gflops'),
    [('adyolov5_face', 10.123, 22.8), ('adyolov5_neck', 10.008, 21.2)],
)
def test_adyolov5_size_matches_paper(name, millions, gflops):
    size = run_command('info', name)
    assert size['parameters'] == pytest.approx(millions * 1e6, rel=0.035)
    assert size['gflops'] == pytest.approx(gflops, rel=0.05)


def test_baseline_size_matches_yolov5s():
    size = run_command('info', 'yolov5_s_face', '--shape', 480, 640)
    assert size['parameters'] == 7_022_326
    assert size['folded']['parameters'] == 7_012_822
    # The 4AC-YOLOv5 paper states 5.909 G multiply-accumulates.
    assert size['folded']['gflops'] / 2 == pytest.approx(5.909, abs=0.002)


@pytest.mark.parametrize(
    ('backbone', 'neck', 'head', 'levels'),
    list(
        itertools.product(
            ['YOLOv5MultiResDarknet', 'YOLOv8GCSEMDarknet'],
            ['GatherDistributeNeck', 'AFPN', 'YOLOv5PAFPN', 'YOLOv8PAFPN'],
            ['anchor', 'anchor-free'],
            [3, 4],
        )
    ),
)
def test_detector_accepts_any_backbone_neck_and_head(
    models, backbone, neck, head, levels
):
    base = {
        ('anchor', 3): 'yolov5_s_face',
        ('anchor', 4): 'adyolov5_face',
        ('anchor-free', 3): 'yolov8_s_face',
        ('anchor-free', 4): 'gcsem_yolo_s_face',
    }[head, levels]
    model = narrow(models[base])
    inputs = 4 if neck == 'GatherDistributeNeck' else levels
    widths = [128, 256, 512, 1024]
    factors = dict(widen_factor=0.125, deepen_factor=0.1)
    model.backbone = dict(
        type=backbone, out_indices=(1, 2, 3, 4)[-inputs:], **factors
    )
    model.neck = dict(
        type=neck,
        in_channels=widths[-inputs:],
        out_channels=widths[-levels:],
        **factors,
    )
    model.bbox_head.head_module.in_channels = widths[-levels:]
    assert_trains(model)


@pytest.mark.parametrize('base', ['adyolov5_face', 'gcsem_yolo_n_face'])
@pytest.mark.parametrize(
    'loss', ['IoULoss', 'NWDLoss', 'WIoUv3Loss', 'mmdet.DIoULoss']
)
def test_head_accepts_any_box_loss(models, base, loss):
    model = narrow(models[base])
    model.bbox_head.loss_bbox = dict(type=loss)
    model.bbox_head.loss_repulsion = dict(type='RepulsionLoss')
    assert_trains(model, cases=((0, False), (500, False)))


def stock_model(tmp_path, version):
    path = tmp_path / 'stock.py'
    path.write_text(
        f'_base_ = {STOCK[version]!r}\n'
        "custom_imports = dict(imports=['mmfacedet.models'])\n"
    )
    return narrow(load_config(path).model)


@pytest.mark.parametrize('version', STOCK)
def test_modules_work_in_upstream_config(tmp_path, version):
    model = stock_model(tmp_path, version)
    model.backbone.update(
        type=f'YOLO{version}GCSEMDarknet', out_indices=(1, 2, 3, 4)
    )
    model.neck = dict(
        type='GatherDistributeNeck',
        out_channels=[256, 512, 1024],
        widen_factor=0.125,
    )
    if version == 'v8':
        model.train_cfg.assigner.type = 'ATWAssigner'
        model.bbox_head.loss_bbox = dict(type='WIoUv3Loss')
    assert_trains(model)


@pytest.mark.parametrize(
    ('version', 'head'),
    [('v5', 'FaceAnchorHead'), ('v8', 'FaceAnchorFreeHead')],
)
def test_nwd_loss_raises_in_upstream_head(tmp_path, version, head):
    model = stock_model(tmp_path, version)
    model.bbox_head.loss_bbox = dict(type='NWDLoss')
    with pytest.raises(InputError, match=f'needs pixels.*{head}'):
        MODELS.build(model)
    model.bbox_head.type = head
    assert_trains(model)


def test_documented_variants_train(tmp_path):
    page = (ROOT / 'docs/variants.md').read_text()
    examples = re.findall(r'```python\n(_base_.*?)```', page, re.DOTALL)
    assert len(examples) >= 2
    for index, example in enumerate(examples):
        path = tmp_path / f'variant{index}.py'
        path.write_text(example)
        assert_trains(narrow(load_config(path).model))
