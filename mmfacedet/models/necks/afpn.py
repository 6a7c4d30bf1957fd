"""The asymptotic feature pyramid of 4AC-YOLOv5 (section 3.2)."""

from collections.abc import Sequence

from mmcv.cnn import ConvModule
from mmdet.models.layers import CSPLayer
from mmdet.utils import ConfigType, OptConfigType, OptMultiConfig
from mmengine.model import BaseModule
from mmyolo.models.necks import YOLOv5PAFPN
from mmyolo.models.utils import make_divisible, make_round
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.errors import InputError
from mmfacedet.models.layers.asff import ASFF
from mmfacedet.models.layers.defaults import ACT_CFG, NORM_CFG


@MODELS.register_module()
class AFPN(BaseModule):
    """Fuses the two finest levels, then takes in one more at each stage.

    .. code:: text

        C2 - 1x1 -+- fuse -+- fuse -+- fuse - P2
        C3 - 1x1 -+- fuse -+- fuse -+- fuse - P3
        C4 - 1x1 ----------+- fuse -+- fuse - P4
        C5 - 1x1 -------------------+- fuse - P5

    Each ``fuse`` is an :class:`ASFF` of all the levels joined by ``+``, and
    a C3. The paper gives no widths or depths; the defaults reproduce its
    parameter counts.

    Args:
        in_channels: Each level's width before ``widen_factor``, finest
            first.
        out_channels: The same for the outputs, or one width for all. A level
            ends in a 1x1 convolution only if this differs from its inner
            width.
        reduction: A level's inner width is its input's divided by this.
        num_csp_blocks: Bottlenecks in each C3, before ``deepen_factor``.
        block_cfg: A registered layer in place of mmdet's C3, and built as it
            is, such as ``dict(type='C3MultiRes')``.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: Sequence[int] | int,
        deepen_factor: float = 1.0,
        widen_factor: float = 1.0,
        reduction: float = 2,
        num_csp_blocks: int = 3,
        block_cfg: OptConfigType = None,
        norm_cfg: ConfigType = NORM_CFG,
        act_cfg: ConfigType = ACT_CFG,
        init_cfg: OptMultiConfig = None,
    ) -> None:
        super().__init__(init_cfg)
        if isinstance(out_channels, int):
            out_channels = [out_channels] * len(in_channels)
        if len(in_channels) < 2 or len(out_channels) != len(in_channels):
            raise InputError(
                'AFPN needs two or more levels and an output width for each, '
                f'got in_channels={in_channels}, out_channels={out_channels}.'
            )
        self.in_channels = [
            make_divisible(c, widen_factor) for c in in_channels
        ]
        self.out_channels = [
            make_divisible(c, widen_factor) for c in out_channels
        ]
        widths = [
            make_divisible(c / reduction, widen_factor) for c in in_channels
        ]
        style = dict(norm_cfg=norm_cfg, act_cfg=act_cfg)
        depth = make_round(num_csp_blocks, deepen_factor)

        def build_block(width: int) -> nn.Module:
            settings = dict(
                in_channels=width,
                out_channels=width,
                num_blocks=depth,
                **style,
            )
            if block_cfg is None:
                return CSPLayer(**settings)
            return MODELS.build(block_cfg, default_args=settings)

        self.in_convs = nn.ModuleList(
            ConvModule(c, width, 1, **style)
            for c, width in zip(self.in_channels, widths, strict=True)
        )
        self.stages = nn.ModuleList(
            nn.ModuleList(
                nn.Sequential(
                    ASFF(widths[:count], level, **style),
                    build_block(widths[level]),
                )
                for level in range(count)
            )
            for count in range(2, len(widths) + 1)
        )
        self.out_convs = nn.ModuleList(
            nn.Identity() if c == width else ConvModule(width, c, 1, **style)
            for c, width in zip(self.out_channels, widths, strict=True)
        )

    def init_weights(self) -> None:
        """Without an ``init_cfg``, start as MMYOLO's YOLOv5 neck does."""
        if self.init_cfg is None:
            YOLOv5PAFPN.init_weights(self)
        else:
            super().init_weights()

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Map (batch, channels, h, w) levels to levels of the same h and w."""
        if len(inputs) != len(self.in_channels):
            raise InputError(
                f'AFPN has {len(self.in_channels)} in_channels but got '
                f"{len(inputs)} levels. Set the backbone's out_indices to "
                'match.'
            )
        levels = [
            conv(x) for conv, x in zip(self.in_convs, inputs, strict=True)
        ]
        for count, stage in enumerate(self.stages, start=2):
            joined = levels[:count]
            levels[:count] = [fuse(joined) for fuse in stage.children()]
        return tuple(
            conv(x) for conv, x in zip(self.out_convs, levels, strict=True)
        )
