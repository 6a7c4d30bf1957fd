"""The gather-and-distribute neck of ADYOLOv5-Face (equations 1 to 14)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from mmcv.cnn import ConvModule
from mmdet.utils import ConfigType, OptConfigType, OptMultiConfig
from mmengine.model import BaseModule
from mmyolo.models.layers import RepVGGBlock
from mmyolo.models.utils import make_divisible, make_round
from mmyolo.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from mmfacedet.errors import InputError
from mmfacedet.models.layers.defaults import ACT_CFG, NORM_CFG
from mmfacedet.models.layers.injection import (
    Injection,
    rep_block,
    upsample_bilinear,
)
from mmfacedet.models.layers.transformer import ConvTransformerBlock

# A RepVGG unit's convolutions at the start, against 1 for its identity.
_BRANCH_START = 0.1
# Its identity's initial bias. The branch's BatchNorm centres the input, so at
# 0, each unit's ReLU would discard everything below the mean again.
_IDENTITY_BIAS = 1.0


class _Stage(nn.Module):
    """Fuses aligned levels, and injects one split into each target."""

    def __init__(
        self,
        fuse: nn.Module,
        widths: list[int],
        injections: list[Injection],
    ) -> None:
        super().__init__()
        self.fuse = fuse
        self.widths = widths
        self.injections = nn.ModuleList(injections)

    def forward(
        self, aligned: Tensor, targets: Sequence[Tensor]
    ) -> list[Tensor]:
        global_features = self.fuse(aligned).split(self.widths, 1)
        return [
            inject(targets[index], global_features[index])
            for index, inject in enumerate(self.injections)
        ]


@MODELS.register_module()
class GatherDistributeNeck(BaseModule):
    """Lets every level see all others directly, rather than through a chain.

    ::

        P2 P3 P4 P5 -> align at stride 16 -> RepBlock -> split
                                      inject into P2 P3 P4 = B2 B3 B4
        B3 B4 P5 -> align at stride 64 -> transformer -> split
                                      inject into B3 B4 P5 = N3 N4 N5
        outputs: B2 (with four), N3, N4, N5

    The paper never defines its B5, so P5 stands for it. It gives no widths
    either: the defaults are fitted to its parameters and GFLOPs. Widths and
    depths are given at factor 1, as throughout MMYOLO.

    Args:
        in_channels: The widths of P2 to P5, at strides 4 to 32.
        out_channels: Four widths, or three to leave out stride 4.
        low_channels: The width of the low stage's RepBlock.
        high_channels: The width of the transformer.
        num_rep_units: RepVGG units in each RepBlock.
        num_transformer_blocks: Not scaled by ``deepen_factor``.
        num_heads: Attention heads.
        key_dim: The width of a head's keys.
        mlp_ratio: The transformer's feed-forward expansion.
        drop_path: The last transformer block's drop rate; the first has 0.
        global_start_weight: The initial BatchNorm weight of each injection's
            global term. That of the local term is 1.
        norm_cfg: By default YOLOv5's BatchNorm.
        act_cfg: For the 1x1 convolutions around the fusions, by default SiLU.
            RepVGG units use ReLU.
    """

    def __init__(
        self,
        in_channels: Sequence[int] = (128, 256, 512, 1024),
        out_channels: Sequence[int] = (64, 128, 256, 512),
        widen_factor: float = 1.0,
        deepen_factor: float = 1.0,
        low_channels: int = 192,
        high_channels: int = 768,
        num_rep_units: int = 9,
        num_transformer_blocks: int = 2,
        num_heads: int = 4,
        key_dim: int = 8,
        mlp_ratio: float = 2.0,
        drop_path: float = 0.1,
        norm_cfg: OptConfigType = None,
        act_cfg: OptConfigType = None,
        init_cfg: OptMultiConfig = None,
        global_start_weight: float = _BRANCH_START,
    ) -> None:
        super().__init__(init_cfg)
        self.global_start_weight = global_start_weight
        if len(in_channels) != 4 or len(out_channels) not in (3, 4):
            raise InputError(
                'GatherDistributeNeck takes four levels (the backbone needs '
                'out_indices=(1, 2, 3, 4)) and gives three or four, but got '
                f'in_channels={in_channels}, out_channels={out_channels}'
            )
        norm_cfg = norm_cfg or NORM_CFG
        act_cfg = act_cfg or ACT_CFG
        widen = partial(make_divisible, widen_factor=widen_factor)
        conv = partial(
            ConvModule, kernel_size=1, norm_cfg=norm_cfg, act_cfg=act_cfg
        )
        units = make_round(num_rep_units, deepen_factor)
        ins = [widen(width) for width in in_channels]
        outs = [widen(width) for width in out_channels]
        low, high = widen(low_channels), widen(high_channels)
        self.first_level = first = 4 - len(outs)

        self.low = _build_stage(
            nn.Sequential(
                conv(sum(ins), low),
                rep_block(low, units, norm_cfg),
                conv(low, sum(outs[:-1])),
            ),
            ins[first:3],
            outs[:-1],
            (4, 2, 1)[first:],
            units,
            norm_cfg,
        )
        gathered = [*outs[-3:-1], ins[3]]
        rates = np.linspace(0, drop_path, num_transformer_blocks).tolist()
        self.high = _build_stage(
            nn.Sequential(
                conv(sum(gathered), high),
                *(
                    ConvTransformerBlock(
                        high, num_heads, key_dim, mlp_ratio, rate, norm_cfg
                    )
                    for rate in rates
                ),
                nn.Conv2d(high, sum(outs[-3:]), 1),
            ),
            gathered,
            outs[-3:],
            (8, 4, 2),
            units,
            norm_cfg,
        )

    def init_weights(self) -> None:
        """Start as MMYOLO's YOLOv5 neck does, but close to passing through.

        Attention is off, and each RepVGG unit is nearly its identity. Up to
        nine units lie in a row with no shortcut around them, and with three
        equal branches each, they are slow to learn. An injection's global
        term starts as small, so that it does not outweigh the local one.
        """
        if self.init_cfg is not None:
            super().init_weights()
            return
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                module.reset_parameters()
            elif isinstance(module, ConvTransformerBlock):
                module.zero_init_attention()
            elif isinstance(module, Injection):
                nn.init.constant_(
                    module.embed.norm.weight, self.global_start_weight
                )
            elif isinstance(module, RepVGGBlock):
                for branch in module.rbr_dense, module.rbr_1x1:
                    nn.init.constant_(branch.bn.weight, _BRANCH_START)
                nn.init.constant_(module.rbr_identity.bias, _IDENTITY_BIAS)

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Fuse P2 to P5, (b, c, h / stride, w / stride) each.

        Pooling uses fixed kernels, not adaptive ones, so that an exported
        graph takes any h and w that are multiples of 32.
        """
        p2, p3, p4, p5 = inputs
        larger = upsample_bilinear(p5, 2).to(p4.dtype)
        aligned = [avg_pool2d(p2, 4), avg_pool2d(p3, 2), p4, larger]
        *b2, b3, b4 = self.low(
            torch.cat(aligned, 1), inputs[self.first_level : 3]
        )
        aligned = [avg_pool2d(b3, 4), avg_pool2d(b4, 2), p5]
        # Unless told, PyTorch 2.1's export counts what hangs over the edge.
        halved = avg_pool2d(
            torch.cat(aligned, 1), 2, ceil_mode=True, count_include_pad=False
        )
        return (*b2, *self.high(halved, (b3, b4, p5)))


def _build_stage(
    fuse: nn.Module,
    ins: list[int],
    outs: list[int],
    factors: Sequence[int],
    units: int,
    norm_cfg: ConfigType,
) -> _Stage:
    injections = [
        Injection(local, out, out, factor, units, norm_cfg)
        for local, out, factor in zip(ins, outs, factors, strict=True)
    ]
    return _Stage(fuse, outs, injections)
