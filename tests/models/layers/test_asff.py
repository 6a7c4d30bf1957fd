import pytest
import torch
from torch import nn

from mmfacedet.models.layers.asff import ASFF
from mmfacedet.models.layers.c3_multires import ACT_CFG, NORM_CFG


def build(channels, level):
    torch.manual_seed(0)
    return ASFF(channels, level, NORM_CFG, ACT_CFG).eval()


@pytest.mark.parametrize(
    ('odds', 'expected'),
    [((1, 3), 7.75), ((1, 2, 1), 30.25), ((4, 3, 2, 1), 123.4)],
)
def test_blend_follows_equation_1(odds, expected, device):
    fusion = build([4] * len(odds), 0)
    nn.init.zeros_(fusion.logits.weight)
    fusion.logits.bias.data = torch.tensor(odds).log()
    maps = [
        torch.full((2, 4, 3, 5), 10.0**i, device=device)
        for i in range(len(odds))
    ]
    blended = fusion.to(device).blend(maps)
    torch.testing.assert_close(blended, torch.full_like(blended, expected))


def test_blend_weights_sum_to_one_per_pixel(device):
    fusion = build([4, 4], 0).to(device)
    x = torch.randn(2, 4, 3, 5, device=device)
    torch.testing.assert_close(fusion.blend([x, x]), x)
    second = fusion.blend([x, x + 1]) - x
    assert ((second > 0) & (second < 1)).all()
    torch.testing.assert_close(second, second[:, :1].expand_as(x))
    assert second[:, 0].unique().numel() == 2 * 3 * 5


@pytest.mark.parametrize(('source', 'factor'), [(2, 2), (1, 4), (0, 8)])
def test_downsampling_reads_exactly_its_own_cell(source, factor):
    resample = build([4, 4, 4, 8], 3).resamplers[source]
    x = torch.rand(1, 4, 3 * factor, 5 * factor, requires_grad=True)
    resample(x)[..., 1, 2].sum().backward()
    cell = torch.zeros(x.shape[2:], dtype=torch.bool)
    cell[factor : 2 * factor, 2 * factor : 3 * factor] = True
    assert torch.equal(x.grad[0, 0] != 0, cell)


@pytest.mark.parametrize(('source', 'factor'), [(1, 2), (2, 4), (3, 8)])
def test_upsampling_keeps_cell_centres(source, factor):
    enlarge = build([4, 4, 4, 8], 0).resamplers[source][-1]
    centres = (torch.arange(5.0) + 0.5) * factor
    row = enlarge(centres.view(1, 1, 1, 5))[0, 0, 0]
    inner = slice(factor, -factor)
    torch.testing.assert_close(
        row[inner], torch.arange(5 * factor)[inner] + 0.5
    )
