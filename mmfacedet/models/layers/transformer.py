"""The convolutional transformer block of Gold-YOLO (Wang et al., 2023)."""

from functools import partial

from mmcv.cnn import ConvModule
from mmcv.cnn.bricks import DropPath
from mmdet.utils import ConfigType
from torch import Tensor, nn


class ConvTransformerBlock(nn.Module):
    """Attention over all positions, then a feed-forward part, each residual.

    As in Gold-YOLO there is no LayerNorm, no position encoding and no scaling
    of the attention logits. Input and output are (b, channels, h, w).

    Args:
        heads: Attention heads.
        key_dim: The width of a head's queries and keys; values have twice it.
        mlp_ratio: The feed-forward part's width over ``channels``.
        drop_path: The chance that training skips a residual branch.
    """

    def __init__(
        self,
        channels: int,
        heads: int,
        key_dim: int,
        mlp_ratio: float,
        drop_path: float,
        norm_cfg: ConfigType,
    ) -> None:
        super().__init__()
        linear = partial(
            ConvModule, kernel_size=1, norm_cfg=norm_cfg, act_cfg=None
        )
        hidden = int(channels * mlp_ratio)
        self.heads = heads
        self.widths = (key_dim, key_dim, 2 * key_dim)
        self.qkv = linear(channels, heads * sum(self.widths))
        self.project = nn.Sequential(
            nn.ReLU6(), linear(heads * 2 * key_dim, channels)
        )
        self.feed_forward = nn.Sequential(
            linear(channels, hidden),
            nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden),
            nn.ReLU6(),
            linear(hidden, channels),
        )
        self.drop_path = DropPath(drop_path)

    def zero_init_attention(self) -> None:
        """Zero the attention's output scale, as Gold-YOLO initialises it."""
        nn.init.zeros_(self.project[1].get_parameter('bn.weight'))

    def compute_attention(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        query, key, value = (
            self.qkv(x)
            .reshape(batch, self.heads, -1, height * width)
            .split(self.widths, 2)
        )
        weights = (query.transpose(2, 3) @ key).softmax(-1)
        mixed = value @ weights.transpose(2, 3)
        return self.project(mixed.reshape(batch, -1, height, width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.drop_path(self.compute_attention(x))
        return x + self.drop_path(self.feed_forward(x))
