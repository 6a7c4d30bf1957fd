"""Folds training-time branches into plain convolutions."""

import copy

from mmcv.cnn import ConvModule, fuse_conv_bn
from mmyolo.models.layers import RepVGGBlock
from torch import nn


def fold(model: nn.Module) -> nn.Module:
    """Merge RepVGG branches and BatchNorm into their convolutions, in place.

    Outputs in evaluation mode stay the same up to rounding. The result can
    no longer be trained or load an unfolded checkpoint.
    """
    for module in list(model.eval().modules()):
        if isinstance(module, RepVGGBlock):
            module.switch_to_deploy()
        elif isinstance(module, ConvModule):
            # RTMDet's levels share a convolution but not its BatchNorm.
            module.conv = copy.deepcopy(module.conv)
        for name, child in module.named_children():
            if _is_custom_batch_norm(child):
                # mmcv fuses only a convolution's siblings.
                setattr(module, name, nn.Sequential(child))
    return fuse_conv_bn(model)


def _is_custom_batch_norm(module: nn.Module) -> bool:
    """Tell whether fusing would drop a step, such as timm's activation."""
    return (
        isinstance(module, nn.BatchNorm2d)
        and type(module).forward is not nn.BatchNorm2d.forward
    )
