"""Moves a batch to the device, normalises it and jitters its colours."""

import math

import torch
from mmdet.models.data_preprocessors import DetDataPreprocessor
from mmyolo.models.data_preprocessors import YOLOv5DetDataPreprocessor
from mmyolo.registry import MODELS
from torch import Tensor, nn


def mix_colours(images: Tensor, matrices: Tensor) -> Tensor:
    """Multiply the pixels of (b, 3, h, w) by (b or 1, 3, 3), in one pass.

    Broadcasting over three interleaved channels does not vectorise, so four
    pixels at a time go through a block-diagonal matrix.
    """
    pixels = images.permute(0, 2, 3, 1)
    run = math.gcd(4, images.shape[3])
    eye = torch.eye(run, device=images.device)
    blocks = torch.kron(eye[None], matrices.mT.contiguous())
    with torch.autocast(images.device.type, enabled=False):
        mixed = pixels.reshape(len(images), -1, 3 * run).float() @ blocks
    return mixed.view(pixels.shape).permute(0, 3, 1, 2)


@MODELS.register_module()
class FaceDataPreprocessor(YOLOv5DetDataPreprocessor):
    """MMYOLO's preprocessor, passing on the ignored faces.

    It also trains on a list of data samples, as mmdet's does.
    """

    def forward(self, data: dict, training: bool = False) -> dict:
        samples = data.get('data_samples')
        if not isinstance(samples, dict):
            return DetDataPreprocessor.forward(self, data, training)
        inputs, samples = self.cast_data((data['inputs'], samples))
        matrix = torch.eye(3, device=inputs.device)
        if self._channel_conversion:
            matrix = matrix.flip(0)
        if self._enable_normalize:
            matrix = matrix / self.std.view(-1, 1)
        inputs = mix_colours(inputs, matrix[None])
        if self._enable_normalize:
            # A whole row at a time, for the same reason as in mix_colours.
            shift = (self.mean / self.std).expand(3, 1, inputs.shape[3])
            inputs -= shift[None].contiguous(memory_format=torch.channels_last)
        for augment in (training and self.batch_augments) or ():
            inputs, samples = augment(inputs, samples)
        metas = [{'batch_input_shape': inputs.shape[2:]}] * len(inputs)
        return dict(inputs=inputs, data_samples=dict(samples, img_metas=metas))


def build_colour_matrices(
    hue: Tensor, saturation: Tensor, value: Tensor
) -> Tensor:
    """Return the (b, 3, 3) changes of RGB that turn and scale its colours.

    Args:
        hue: (b,) turns about the grey axis, in radians.
        saturation: (b,) gains on the distance from that axis.
        value: (b,) gains on all channels.
    """
    hue, saturation, value = (
        gain.view(-1, 1, 1) for gain in (hue, saturation, value)
    )
    angles = torch.arange(3, device=hue.device) * (2 * math.pi / 3)
    chroma = 2 * (hue - angles[:, None] + angles).cos()
    return value * (1 + saturation * chroma) / 3


@MODELS.register_module()
class BatchColourJitter(nn.Module):
    """YOLOv5's HSV jitter, on the device and for the whole batch at once.

    It belongs in ``batch_augments`` of a preprocessor that gives RGB in
    [0, 1]. Each image draws its own changes. Unlike HSV, which holds the
    brightest channel while the saturation changes, this holds their mean; that
    makes the whole jitter one matrix.

    Args:
        hue: The largest turn, as a fraction of half the colour circle.
        saturation: The gain lies within 1 ± this.
        value: Likewise.
    """

    def __init__(
        self, hue: float = 0.015, saturation: float = 0.7, value: float = 0.4
    ) -> None:
        super().__init__()
        self.hue = hue
        self.saturation = saturation
        self.value = value

    def forward(self, images: Tensor, samples: dict) -> tuple[Tensor, dict]:
        draws = torch.rand(3, len(images), device=images.device) * 2 - 1
        matrices = build_colour_matrices(
            draws[0] * self.hue * math.pi,
            draws[1] * self.saturation + 1,
            draws[2] * self.value + 1,
        )
        return mix_colours(images, matrices).clamp_(0, 1), samples
