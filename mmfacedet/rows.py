"""A batch's boxes as one table, in the layout of MMYOLO's fast path."""

from collections.abc import Sequence

import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor


def pack_instances(batch: Sequence[InstanceData | None]) -> Tensor:
    """Return (n, 6) float32 rows: image index, class, x1, y1, x2, y2.

    Instances with ``keypoints`` add ten columns: each landmark's x and y.
    """
    rows = []
    for image, instances in enumerate(batch):
        if instances is not None and 'bboxes' in instances:
            boxes = get_box_tensor(instances.bboxes).float()
            index = boxes.new_full((len(boxes),), image)
            labels = instances.get('labels', torch.zeros_like(index))
            columns = [index, labels, boxes]
            if 'keypoints' in instances:
                columns.append(instances.keypoints.flatten(1).float())
            rows.append(torch.column_stack(columns))
    return torch.cat(rows) if rows else torch.zeros(0, 6)
