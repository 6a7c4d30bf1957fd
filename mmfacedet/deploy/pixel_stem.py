"""Folds the preprocessing into a network's first convolution."""

import torch
from torch import Tensor, nn

from mmfacedet.deploy.network import FaceNetwork


class PixelStemNetwork(FaceNetwork):
    """A ``FaceNetwork`` that neither transposes, swaps nor divides pixels.

    An image's rows are one channel, three times as wide, to a convolution
    three times as wide. The colour order and the scale go into its weights.
    The detector is changed in place.
    """

    def __init__(self, network: FaceNetwork, name: str) -> None:
        super().__init__(network.detector)
        old = self.detector.get_submodule(name)
        kernel, stride, padding = (
            (rows, 3 * columns)
            for rows, columns in (old.kernel_size, old.stride, old.padding)
        )
        new = nn.Conv2d(1, old.out_channels, kernel, stride, padding)
        weight = old.weight.detach() / self.std
        if self.takes_rgb:
            weight = weight.flip(1)
        new.weight.data = weight.permute(0, 2, 3, 1).reshape(new.weight.shape)
        new.bias = old.bias
        parent, _, child = name.rpartition('.')
        setattr(self.detector.get_submodule(parent), child, new)

    def normalise(self, images: Tensor) -> Tensor:
        return images.flatten(2)[:, None].float()


def fold_preprocessing(network: FaceNetwork) -> FaceNetwork:
    """Return a ``PixelStemNetwork`` where it is exact, else the network."""
    stems = {
        name: module
        for name, module in network.detector.named_modules()
        if isinstance(module, nn.Conv2d) and module.in_channels == 3
    }
    # A mean would change what the zeros around the image stand for.
    if len(stems) != 1 or torch.any(network.mean):
        return network
    ((name, stem),) = stems.items()
    if (stem.groups, stem.dilation, stem.padding_mode) != (1, (1, 1), 'zeros'):
        return network
    return PixelStemNetwork(network, name)
