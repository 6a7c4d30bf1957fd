import pytest
import torch
from mmengine import Config
from torch import nn

from mmfacedet.errors import InputError
from mmfacedet.models.layers.c3_multires import C3MultiRes
from mmfacedet.models.necks.afpn import AFPN, MODELS

CHANNELS = [16, 32, 48, 64]
MULTIRES = dict(type='C3MultiRes')


def build(levels=4, **settings):
    torch.manual_seed(0)
    settings.setdefault('out_channels', [8, 16, 24, 32][-levels:])
    neck = AFPN(CHANNELS[-levels:], deepen_factor=0.33, **settings)
    neck.init_weights()
    return neck


def pyramid(levels=4, height=3, width=5, device='cpu'):
    """Maps for an image of 32 * height by 32 * width."""
    return [
        torch.randn(2, c, height * f, width * f, device=device)
        for c, f in zip(CHANNELS, (8, 4, 2, 1), strict=True)
    ][-levels:]


@pytest.mark.parametrize('levels', [2, 3, 4])
@pytest.mark.parametrize('size', [(1, 1), (3, 5)])
def test_afpn_output_depends_on_every_input(levels, size, device):
    inputs = [x.requires_grad_() for x in pyramid(levels, *size, device)]
    outputs = build(levels).to(device)(inputs)
    for x, y in zip(inputs, outputs, strict=True):
        assert y.shape == (2, x.shape[1] // 2, *x.shape[2:])
        grads = torch.autograd.grad(
            y.square().sum(), inputs, retain_graph=True
        )
        assert all(grad.abs().sum() > 0 for grad in grads)


def test_afpn_fuses_levels_from_finest_to_coarsest():
    neck, inputs = build().eval(), pyramid()
    c2, c3, c4, c5 = (f(x) for f, x in zip(neck.in_convs, inputs, strict=True))
    two = [fuse([c2, c3]) for fuse in neck.stages[0]]
    three = [fuse([*two, c4]) for fuse in neck.stages[1]]
    four = [fuse([*three, c5]) for fuse in neck.stages[2]]
    torch.testing.assert_close(list(neck(inputs)), four, rtol=0, atol=0)


@pytest.mark.parametrize(
    ('out_channels', 'convolved'),
    [([8, 16, 24, 32], [0, 0, 0, 0]), (16, [1, 0, 1, 1])],
)
def test_output_convolutions_only_change_widths(out_channels, convolved):
    neck = build(out_channels=out_channels)
    assert [len(list(m.children())) > 0 for m in neck.out_convs] == convolved
    assert [y.shape[1] for y in neck(pyramid())] == neck.out_channels


def test_block_cfg_sets_all_nine_blocks():
    neck = build(block_cfg=MULTIRES, num_csp_blocks=6)
    blocks = [m for m in neck.modules() if isinstance(m, C3MultiRes)]
    assert [len(block.blocks) for block in blocks] == [2] * 9


def test_init_weights_uses_pytorch_scale_and_keeps_all_levels():
    neck = build(block_cfg=MULTIRES)
    logits = []
    for name, module in neck.named_modules():
        if isinstance(module, nn.Conv2d):
            bound = module.weight[0].numel() ** -0.5
            assert bound / 2 < module.weight.abs().max() <= bound
        if name.endswith('logits'):
            module.register_forward_hook(lambda m, x, y: logits.append(y))
    for y in neck(pyramid()):
        assert 0.4 < y.std() < 0.8
    assert len(logits) == 9
    for y in logits:
        assert y.softmax(1).mean((0, 2, 3)).min() > 0.5 / y.shape[1]


def test_init_weights_applies_init_cfg():
    neck = build(init_cfg=dict(type='Constant', layer='Conv2d', val=0.25))
    assert (neck.stages[0][0][0].logits.weight == 0.25).all()


@pytest.mark.parametrize('autocast', [False, True])
def test_afpn_gives_every_parameter_a_gradient(autocast, device):
    neck = build(block_cfg=MULTIRES).to(device)
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        outputs = neck(pyramid(height=1, width=3, device=device))
    sum(y.float().square().mean() for y in outputs).backward()
    for name, parameter in neck.named_parameters():
        assert parameter.grad.isfinite().all(), name
        assert parameter.grad.any(), name


@pytest.mark.filterwarnings('ignore:.*torch.jit.trace')
def test_traced_afpn_accepts_other_input_sizes():
    neck = build(2, block_cfg=MULTIRES).eval()
    traced = torch.jit.trace(neck, (pyramid(2, 1, 1),), check_trace=False)
    inputs = pyramid(2)
    torch.testing.assert_close(traced(inputs), neck(inputs))


@pytest.mark.slow
@pytest.mark.parametrize(
    'name',
    [
        'yolov5/yolov5_n-v61_syncbn_fast_8xb16-300e_coco.py',
        'yolov8/yolov8_m_syncbn_fast_8xb16-500e_coco.py',
    ],
)
def test_afpn_replaces_neck_in_upstream_config(name, tmp_path):
    child = tmp_path / 'child.py'
    child.write_text(f"_base_ = 'mmyolo::{name}'")
    cfg = Config.fromfile(child).model
    for part in cfg.backbone, cfg.neck, cfg.bbox_head.head_module:
        part.widen_factor = 0.125
    images = torch.rand(1, 3, 64, 96)
    shapes = []
    for neck in cfg.neck.type, 'AFPN':
        cfg.neck.type = neck
        outputs = MODELS.build(cfg).eval()(images)
        shapes.append([[y.shape for y in maps] for maps in outputs])
    assert shapes[0] == shapes[1]


def test_afpn_rejects_mismatched_levels():
    with pytest.raises(InputError, match=r'out_channels=\[8, 16\]'):
        build(out_channels=[8, 16])
    with pytest.raises(InputError, match=r'got 3 levels.*out_indices'):
        build()(pyramid(3))
