"""Models with named classes.

The highest class logit is the face's logit, and a softmax of all of them is
the class distribution. So a face of uncertain class keeps its score.
"""

from typing import Any

import torch
from mmyolo.models.dense_heads import YOLOv5HeadModule, YOLOv8HeadModule
from torch import Tensor

from mmfacedet.errors import InputError
from mmfacedet.models.dense_heads.direct_head_module import (
    FaceDirectHeadModule,
)

# A one-class YOLOv5 head leaves its class bias at about 13, where float32
# sigmoids no longer tell the classes apart. The sigmoid of this is 0.993.
_MAX_ANCHOR_CLASS_BIAS = 5.0


def get_class_names(head: Any) -> tuple[str, ...] | None:
    """Return a head's ``test_cfg.class_names``; None if it has none."""
    names = (getattr(head, 'test_cfg', None) or {}).get('class_names')
    if names is None:
        return None
    if not (
        isinstance(names, (list, tuple))
        and all(isinstance(name, str) for name in names)
        and 2 <= len(set(names)) == len(names) == head.num_classes
    ):
        raise InputError(
            'model.test_cfg.class_names must be two or more distinct strings, '
            f'one for each of num_classes={head.num_classes}, not {names!r}'
        )
    return tuple(names)


def get_class_logit_scale(head: Any) -> float:
    """Return the factor on the logits in the softmax over the classes."""
    return head.test_cfg.get('class_logit_scale', 1.0)


def expand_class_weights(
    detector: Any, weights: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Copy a one-class model's score weights to each class of ``detector``.

    Other weights, and all for a detector without class names, stay the same.
    """
    head = getattr(detector, 'bbox_head', None)
    if head is None or not (class_names := get_class_names(head)):
        return weights
    module, class_count = head.head_module, len(class_names)
    # The output channels are `group_count` groups, each with one score.
    if isinstance(module, FaceDirectHeadModule):
        layers, group_count, score_index = 'preds', 1, 0
    elif isinstance(module, YOLOv8HeadModule):
        layers, group_count, score_index = 'cls_preds', 1, 0
    elif isinstance(module, YOLOv5HeadModule):
        layers, group_count = 'convs_pred', module.num_base_priors
        score_index = 5
    else:
        return weights
    expanded = dict(weights)
    prefix = f'bbox_head.head_module.{layers}.'
    for name, target in getattr(module, layers).state_dict().items():
        source = weights.get(prefix + name)
        if source is None or not source.dim():
            continue
        row_count = len(source) + group_count * (class_count - 1)
        if target.shape != (row_count, *source.shape[1:]):
            continue
        groups = source.unflatten(0, (group_count, -1)).clone()
        if layers == 'convs_pred' and name.endswith('bias'):
            groups[:, score_index].clamp_(max=_MAX_ANCHOR_CLASS_BIAS)
        repeats = torch.ones(groups.shape[1], dtype=torch.long)
        repeats[score_index] = class_count
        groups = groups.repeat_interleave(repeats, 1)
        expanded[prefix + name] = groups.flatten(0, 1)
    return expanded
