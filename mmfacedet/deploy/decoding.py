"""MMYOLO's two box coders, arranged for a graph.

MMYOLO's own work on rows of four numbers, which takes ONNX Runtime a quarter
of a small network's time. These work on whole maps. Each takes one level of
(b, channels, h, w) outputs and returns (b, 5, priors): x1, y1, x2, y2 in input
pixels, and the best class's score. Landmarks add ten rows, x and y in turn.
"""

import torch
from mmdet.models.task_modules import MlvlPointGenerator, YOLOAnchorGenerator
from torch import Tensor


def decode_points(
    priors: MlvlPointGenerator,
    level: int,
    logits: Tensor,
    distances: Tensor,
    *landmarks: Tensor,
) -> Tensor:
    """As ``DistancePointBBoxCoder``; all lengths come in strides."""
    scores = logits.amax(1, keepdim=True).sigmoid()
    signs = distances.new_tensor([-1, -1, 1, 1]).view(4, 1, 1)
    offsets = torch.cat((distances * signs, *landmarks), 1)
    points = _compute_cell_ends(scores) + (priors.offset - 1)
    points = torch.cat([points] * (int(offsets.shape[1]) // 2), 1)
    pixels = (offsets + points) * priors.strides[level][0]
    # OpenCV 4 rejects an empty slice.
    extra_rows = [pixels[:, 4:]] if landmarks else []
    return torch.cat((pixels[:, :4], scores, *extra_rows), 1).flatten(2)


def decode_anchors(
    priors: YOLOAnchorGenerator,
    level: int,
    logits: Tensor,
    deltas: Tensor,
    objectness: Tensor,
) -> Tensor:
    """As ``YOLOv5BBoxCoder``, with objectness in the score."""
    sizes = deltas.new_tensor(priors.base_sizes[level])[..., None]
    classes, boxes, objects = (
        # (b, anchors, channels, cells)
        x.reshape(x.shape[0], len(sizes), int(x.shape[1]) // len(sizes), -1)
        for x in (logits, deltas, objectness)
    )
    shifts, scales = boxes.sigmoid().split(2, 2)
    cells = _compute_cell_ends(objectness[:, :1]).flatten(2)[:, None]
    centres = (2 * shifts + (cells - 1.5)) * priors.strides[level][0]
    halves = scales * scales * (2 * sizes)
    scores = classes.amax(2, keepdim=True).sigmoid() * objects.sigmoid()
    rows = torch.cat((centres - halves, centres + halves, scores), 2)
    return rows.transpose(1, 2).flatten(2)


def decode_classes(
    levels: list[Tensor], class_count: int, logit_scale: float
) -> Tensor:
    """Turn all levels' logits into (b, priors, classes) probabilities."""
    rows = [
        # From (b, anchors, classes, cells).
        x.reshape(x.shape[0], int(x.shape[1]) // class_count, class_count, -1)
        .transpose(1, 2)
        .flatten(2)
        for x in levels
    ]
    return (logit_scale * torch.cat(rows, 2)).softmax(1).transpose(1, 2)


def _compute_cell_ends(like: Tensor) -> Tensor:
    """Turn (b, 1, h, w) into (b, 2, h, w): columns and rows counted from 1."""
    ones = torch.ones_like(like)
    return torch.cat((ones.cumsum(3), ones.cumsum(2)), 1)
