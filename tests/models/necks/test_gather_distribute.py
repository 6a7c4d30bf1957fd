import pytest
import torch
from mmengine.registry import init_default_scope
from torch import nn

from mmfacedet.errors import InputError
from mmfacedet.models import GatherDistributeNeck, fold
from mmfacedet.models.layers.injection import Injection
from mmfacedet.models.layers.transformer import ConvTransformerBlock

BN = dict(type='BN')
WIDTHS = (64, 128, 256, 512)


def trained_looking(module):
    """Give every BatchNorm statistics and scales that folding must honour."""
    torch.manual_seed(0)
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for tensor in (norm.weight, norm.running_var):
                nn.init.uniform_(tensor, 0.5, 1)
            for tensor in (norm.bias, norm.running_mean):
                nn.init.normal_(tensor, std=0.2)
    return module.eval()


def build(levels=4):
    init_default_scope('mmyolo')
    neck = GatherDistributeNeck(
        out_channels=WIDTHS[-levels:], widen_factor=0.125, deepen_factor=0.2
    )
    return trained_looking(neck)


def pyramid(height, width):
    return [
        torch.randn(1, 16 << i, height >> i + 2, width >> i + 2)
        for i in range(4)
    ]


@pytest.mark.slow
@pytest.mark.parametrize('levels', [3, 4])
@pytest.mark.parametrize('size', [(32, 32), (96, 160), (224, 64)])
def test_fold_preserves_outputs_at_any_size(levels, size):
    neck = build(levels).double()
    inputs = [level.double() for level in pyramid(*size)]
    before = neck(inputs)
    assert [tuple(level.shape[1:]) for level in before] == [
        (8 << i, size[0] >> i + 2, size[1] >> i + 2)
        for i in range(4 - levels, 4)
    ]
    folded = fold(neck)
    assert not any(isinstance(m, nn.BatchNorm2d) for m in folded.modules())
    torch.testing.assert_close(folded(inputs), before, rtol=1e-5, atol=1e-5)


def test_neck_output_depends_on_every_input():
    inputs = [level.requires_grad_() for level in pyramid(64, 96)]
    for output in build()(inputs):
        gradients = torch.autograd.grad(output.sum(), inputs, None, True)
        assert all(gradient.any() for gradient in gradients)


@pytest.mark.slow
def test_traced_neck_accepts_other_input_sizes():
    neck, other = build(), pyramid(160, 96)
    traced = torch.jit.trace(neck, [pyramid(64, 64)], check_trace=False)
    torch.testing.assert_close(traced(other), neck(other))


def test_injection_follows_equation_6():
    inject = Injection(1, 1, 1, factor=2, units=1, norm_cfg=BN).eval()
    inject.block = nn.Identity()
    for conv, weight in (
        (inject.local, 2),
        (inject.gate, 1),
        (inject.embed, 3),
    ):
        nn.init.constant_(conv.conv.weight, weight)
    result = inject(torch.full((1, 1, 3, 3), 5.0), torch.ones(1, 1, 2, 2))
    expected = 10 * torch.tensor(1.0).sigmoid() + 3
    torch.testing.assert_close(
        result, expected.expand(1, 1, 3, 3), rtol=1e-4, atol=0
    )


def test_attention_is_unscaled_softmax():
    block = trained_looking(ConvTransformerBlock(8, 2, 4, 1, 0, BN))
    block.project = nn.Identity()
    x = torch.randn(2, 8, 3, 5)
    tokens = block.qkv(x).view(2, 2, 16, 15).transpose(2, 3)
    expected = nn.functional.scaled_dot_product_attention(
        *tokens.split((4, 4, 8), 3), scale=1
    )
    torch.testing.assert_close(
        block.compute_attention(x),
        expected.transpose(2, 3).reshape(2, 16, 3, 5),
    )


def test_init_weights_zeroes_attention():
    neck = build().train()
    neck.init_weights()
    block = neck.high.fuse[1]
    block.project[1].bn.bias.data.zero_()
    assert not block.compute_attention(torch.randn(2, 96, 2, 2)).any()


def test_init_weights_starts_repvgg_near_identity():
    torch.manual_seed(0)
    init_default_scope('mmyolo')
    neck = GatherDistributeNeck(widen_factor=0.125, deepen_factor=0.2)
    neck.init_weights()
    x = torch.randn(4, 64, 8, 8)
    y = neck.high.injections[2].block.conv1(x)
    expected = (x + 1).relu()
    assert torch.cosine_similarity(expected, y).mean() > 0.98
    assert (y - expected).norm() < 0.2 * expected.norm()


def test_neck_rejects_three_inputs_naming_out_indices():
    with pytest.raises(InputError, match='out_indices'):
        GatherDistributeNeck(in_channels=(256, 512, 1024))
