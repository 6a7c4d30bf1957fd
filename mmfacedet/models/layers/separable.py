"""The depthwise-separable block of the nano detector."""

from torch import Tensor, nn

BN_MOMENTUM = 0.03


def build_conv_bn(
    in_channels: int, out_channels: int, kernel: int, stride: int = 1
) -> list[nn.Module]:
    """Return a convolution and its BatchNorm, as ``fold`` merges them."""
    return [
        nn.Conv2d(
            in_channels, out_channels, kernel, stride, kernel // 2, bias=False
        ),
        nn.BatchNorm2d(out_channels, momentum=BN_MOMENTUM),
    ]


class SeparableBlock(nn.Module):
    """ReLU(x + BatchNorm(pointwise(depthwise(x)))).

    Nothing comes between the two convolutions, which saves kernel launches in
    training. ONNX Runtime fuses the sum and the ReLU into the second one.
    """

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(
                channels,
                channels,
                kernel,
                padding=kernel // 2,
                groups=channels,
                bias=False,
            ),
            *build_conv_bn(channels, channels, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return (self.branch(x) + x).relu_()


def build_separable_blocks(
    channels: int, kernel: int, count: int
) -> nn.Sequential:
    """Chain ``count`` blocks, which may be none."""
    return nn.Sequential(
        *(SeparableBlock(channels, kernel) for _ in range(count))
    )
