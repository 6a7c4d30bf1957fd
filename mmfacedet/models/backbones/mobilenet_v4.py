"""MobileNetV4-Conv-Small (Qin et al., 2024, table 11), up to stride 32."""

from collections import OrderedDict
from typing import Any

from mmengine.model import BaseModule
from mmyolo.registry import MODELS
from torch import Tensor, nn

# For each block of the stages at the strides 16 and 32: the kernel sizes of
# the depthwise convolutions before and after the expansion (0 for none), and
# the expanded channels. A stage's first block has the stride. The paper has
# four 5x5 kernels at stride 32. On a crop's 3x3 map they took a quarter of a
# training step on a CPU, so they are 3x3 here.
_BOTTLENECKS = {
    96: ((5, 5, 192), *[(0, 3, 192)] * 4, (3, 0, 384)),
    128: (
        (3, 3, 576),
        (3, 3, 512),
        (0, 3, 512),
        (0, 3, 384),
        *[(0, 3, 512)] * 2,
    ),
}


def _build_conv(
    in_channels: int,
    out_channels: int,
    kernel: int,
    stride: int = 1,
    groups: int = 1,
    has_relu: bool = True,
    norm_name: str = 'bn',
) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    layers['conv'] = nn.Conv2d(
        in_channels,
        out_channels,
        kernel,
        stride,
        padding=kernel // 2,
        groups=groups,
        bias=False,
    )
    layers[norm_name] = nn.BatchNorm2d(out_channels)
    if has_relu:
        layers['relu'] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)


class _InvertedBottleneck(nn.Sequential):
    """The paper's universal inverted bottleneck, residual at stride 1."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        stride: int,
        start_kernel: int,
        middle_kernel: int,
        width: int,
    ) -> None:
        super().__init__()
        self.is_residual = stride == 1
        if start_kernel:
            self.dw_start = _build_conv(
                in_channels,
                in_channels,
                start_kernel,
                groups=in_channels,
                has_relu=False,
            )
        self.pw_exp = _build_conv(in_channels, width, 1)
        if middle_kernel:
            self.dw_mid = _build_conv(
                width, width, middle_kernel, stride, groups=width
            )
        self.pw_proj = _build_conv(width, out_channels, 1, has_relu=False)

    def forward(self, x: Tensor) -> Tensor:
        output = super().forward(x)
        return x + output if self.is_residual else output


@MODELS.register_module()
class MobileNetV4Small(BaseModule):
    """Maps (b, 3, h, w) to one map of 128 channels at stride 32.

    Parameters have the names of timm's ``mobilenetv4_conv_small``, so a
    ``Pretrained`` ``init_cfg`` loads its state dict. Of a kernel that is
    smaller here, the centre is loaded.

    Args:
        freeze_stem: Leave the first convolution untrained, which spares the
            backward pass on the largest map.
    """

    out_channels, stride = 128, 32

    def __init__(
        self, freeze_stem: bool = False, init_cfg: dict | None = None
    ) -> None:
        super().__init__(init_cfg)
        self.conv_stem, self.bn1, self.relu = _build_conv(3, 32, 3, 2)
        for module in self.conv_stem, self.bn1:
            module.requires_grad_(not freeze_stem)
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(
                    _build_conv(32, width, 3, 2, norm_name='bn1'),
                    _build_conv(width, channels, 1, norm_name='bn1'),
                )
                for width, channels in ((32, 32), (96, 64))
            )
        )
        in_channels = 64
        for channels, (first, *others) in _BOTTLENECKS.items():
            self.blocks.append(
                nn.Sequential(
                    _InvertedBottleneck(in_channels, channels, 2, *first),
                    *(
                        _InvertedBottleneck(channels, channels, 1, *block)
                        for block in others
                    ),
                )
            )
            in_channels = channels

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.relu(self.bn1(self.conv_stem(x))))

    def _load_from_state_dict(
        self, state_dict: dict[str, Tensor], prefix: str, *args: Any
    ) -> None:
        for name, parameter in self.named_parameters(prefix.rstrip('.')):
            kernel = state_dict.get(name, parameter)
            if kernel.shape[2:] == (5, 5) and parameter.shape[2:] == (3, 3):
                state_dict[name] = kernel[..., 1:-1, 1:-1]
        super()._load_from_state_dict(state_dict, prefix, *args)
