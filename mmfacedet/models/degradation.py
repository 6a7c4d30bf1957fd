"""Photometric degradation of training batches, on the device."""

import torch
from mmyolo.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class BatchDegrade(nn.Module):
    """Greys, blurs, darkens or lightens, and adds noise, in position.

    It belongs in ``batch_augments`` of a preprocessor that gives RGB in
    [0, 1]. Each change takes a run of neighbouring images, which are random
    ones in a shuffled batch, and so costs a few kernels on those alone.

    Args:
        grey: The fraction of images that lose their colour.
        blur: The fraction that is blended with its 3x3 mean.
        tone: The fraction that gets a gamma of 1/2 to 2 and up to 40% less
            contrast.
        noise: The fraction that gets Gaussian noise, with a deviation of up to
            0.05.
        dim: The fraction whose brightness falls to 15% to 50%, before the
            noise.
    """

    def __init__(
        self,
        grey: float = 0.1,
        blur: float = 0.15,
        tone: float = 0.3,
        noise: float = 0.15,
        dim: float = 0.0,
    ) -> None:
        super().__init__()
        self.fractions = {
            _convert_to_grey: grey,
            _blur_images: blur,
            _adjust_tone: tone,
            _dim_images: dim,
            _add_noise: noise,
        }

    def forward(self, images: Tensor, samples: dict) -> tuple[Tensor, dict]:
        for change, fraction in self.fractions.items():
            rounding, position = torch.rand(2).tolist()
            count = min(int(fraction * len(images) + rounding), len(images))
            start = int(position * (len(images) - count + 1))
            if count:
                change(images[start : start + count])
        return images, samples


def _sample_uniform(images: Tensor, low: float, high: float) -> Tensor:
    return images.new_empty(len(images), 1, 1, 1).uniform_(low, high)


def _convert_to_grey(images: Tensor) -> None:
    images.copy_(images.mean(1, keepdim=True))


def _blur_images(images: Tensor) -> None:
    # Pooling three interleaved channels is several times slower.
    rows = images[:, :, :-2] + images[:, :, 1:-1] + images[:, :, 2:]
    sums = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    images[:, :, 1:-1, 1:-1].lerp_(sums / 9, _sample_uniform(images, 0.3, 1))


def _adjust_tone(images: Tensor) -> None:
    images.clamp_(min=0).pow_(_sample_uniform(images, -1, 1).exp2())
    images.lerp_(
        _sample_uniform(images, 0, 1), _sample_uniform(images, 0, 0.4)
    )


def _dim_images(images: Tensor) -> None:
    images.mul_(_sample_uniform(images, 0.15, 0.5))


def _add_noise(images: Tensor) -> None:
    # One field serves them all, drawn contiguously for the vectorised path.
    field = torch.randn(*images.shape[2:], 3, device=images.device)
    images.addcmul_(field.permute(2, 0, 1), _sample_uniform(images, 0, 0.05))
    images.clamp_(0, 1)
