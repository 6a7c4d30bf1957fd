import numpy as np
import pytest
import torch
from torch import nn

from mmfacedet.engine.heat_maps import (
    compute_heat_maps,
    list_layers,
    select_layers,
)
from mmfacedet.errors import InputError
from tests.squares import paint_squares


class BrightnessNetwork(nn.Module):
    """Scores each 8 x 8 cell by its brightness minus 0.25."""

    def __init__(self):
        super().__init__()
        self.detector = nn.ModuleDict(
            {
                'shift': nn.Conv2d(3, 1, 8, 8),
                'relu': nn.ReLU(inplace=True),
                'pool': nn.MaxPool2d(8, ceil_mode=True),
                'squeeze': nn.AdaptiveAvgPool2d(1),
                'pair': nn.Identity(),
            }
        )
        nn.init.constant_(self.detector.shift.weight, 1 / (3 * 64 * 255))
        nn.init.constant_(self.detector.shift.bias, -0.25)
        self.requires_grad_(False)

    def forward(self, images):
        modules = self.detector
        scores = modules.relu(
            modules.shift(images.permute(0, 3, 1, 2).float())
        )
        modules.pair([modules.pool(scores), (modules.squeeze(scores), scores)])
        return torch.empty(0), scores.flatten(1)


def compute_map(name, method, threshold=0.5):
    """Return a map at half size, of a white and a grey square."""
    network = BrightnessNetwork()
    image = paint_squares(176, 320, [(256, 128, 304, 176)])
    image[16:64, 16:64] = 102
    layers = select_layers(list_layers(network), [name])
    [heat_map] = compute_heat_maps(
        network, image, layers, method, 160, threshold
    )
    assert heat_map.shape == (88, 160)
    return heat_map


def test_list_layers_returns_only_spatial_outputs():
    layers = list_layers(BrightnessNetwork())
    assert {layer.name: layer.stride for layer in layers} == {
        'shift': 8,
        'relu': 8,
        'pool': 64,
        'pair:0': 64,
        'pair:2': 8,
    }
    assert select_layers(layers, ['pair', 'relu']) == [*layers[3:], layers[1]]
    with pytest.raises(InputError, match='Similar: shift'):
        select_layers(layers, ['shif'])


@pytest.mark.parametrize(
    ('method', 'expected'),
    [
        # The background is -0.25 before the in-place ReLU.
        ('activation', [0.75, 0.15, 0.25]),
        ('layercam', [0.75, 0, 0]),
        # 9 of 12 x 20 cells have a gradient of 1.
        ('gradcam', [0.75 * 9 / 240, 0.15 * 9 / 240, 0]),
    ],
)
def test_compute_heat_maps_returns_expected_values(method, expected):
    heat_map = compute_map('shift', method)
    actual = heat_map[76, 140], heat_map[20, 20], heat_map[20, 100]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_compute_heat_maps_aligns_stride_that_does_not_divide_input():
    # The last two cells have their centres at x = 96 and 160.
    row = compute_map('pool', 'activation')[87]
    assert row[127:129].mean() == pytest.approx(
        row[[95, 159]].mean(), abs=0.01
    )


@pytest.mark.parametrize(('name', 'threshold'), [('shift', 1), ('pool', 0.5)])
def test_compute_heat_maps_returns_zeros_without_gradient(name, threshold):
    assert not compute_map(name, 'layercam', threshold).any()
