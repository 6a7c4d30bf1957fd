import math

import cv2
import numpy as np
import pytest
import torch
from mmyolo.models.data_preprocessors import YOLOv5DetDataPreprocessor

from mmfacedet.models import BatchColourJitter, FaceDataPreprocessor
from mmfacedet.models.data_preprocessor import (
    build_colour_matrices,
    mix_colours,
)


def adjust(rgb, *changes, device='cpu'):
    images = torch.from_numpy(rgb).permute(2, 0, 1)[None].to(device)
    matrices = build_colour_matrices(
        *torch.tensor(changes, device=device)[:, None]
    )
    return mix_colours(images, matrices)[0].permute(1, 2, 0).cpu().numpy()


@pytest.mark.parametrize('width', [8, 7])
@pytest.mark.parametrize('gains', [(1, 1), (0.3, 1.4), (1.7, 0.6)])
def test_colour_gains_scale_chroma_and_mean_and_keep_hue(gains, width, device):
    rgb = np.random.default_rng(0).random((8, width, 3), np.float32)
    changed = adjust(rgb, 0.0, *gains, device=device)
    close = np.testing.assert_allclose
    close(changed.mean(2), rgb.mean(2) * gains[1], atol=1e-5)
    close(np.ptp(changed, 2), np.ptp(rgb, 2) * math.prod(gains), atol=1e-5)
    hues = [cv2.cvtColor(x, cv2.COLOR_RGB2HSV)[..., 0] for x in (changed, rgb)]
    close(*hues, atol=0.01)


def test_hue_rotation_of_120_degrees_maps_red_to_green():
    red = np.float32([[[1, 0, 0]]])
    turned = adjust(red, 2 * math.pi / 3, 1, 1)
    np.testing.assert_allclose(turned, [[[0, 1, 0]]], atol=1e-5)


def test_colour_jitter_samples_gain_per_image():
    torch.manual_seed(0)
    grey, _ = BatchColourJitter()(torch.full((200, 3, 1, 1), 0.5), {})
    assert grey.min().item() == pytest.approx(0.3, abs=0.01)
    assert grey.max().item() == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize('bgr_to_rgb', [False, True])
def test_preprocessor_normalises_as_upstream(bgr_to_rgb, device):
    settings = dict(mean=[10, 20, 30], std=[2, 4, 8], bgr_to_rgb=bgr_to_rgb)
    rows = dict(bboxes_labels=torch.zeros(0, 6))
    pixels = torch.randint(256, (2, 3, 4, 8), dtype=torch.uint8)
    actual, upstream = (
        preprocessor_class(**settings).to(device)(
            dict(inputs=pixels, data_samples=rows), 1
        )
        for preprocessor_class in (
            FaceDataPreprocessor,
            YOLOv5DetDataPreprocessor,
        )
    )
    torch.testing.assert_close(actual['inputs'], upstream['inputs'])
