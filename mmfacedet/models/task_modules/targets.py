"""A batch's faces, in one form whichever way they were collated."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import Tensor

from mmfacedet.rows import pack_instances


class FaceTargets(NamedTuple):
    """The faces of a batch, sorted by image.

    Attributes:
        boxes: (n, 4) float32 corners in input pixels.
        images: (n,) int64 index of each face's image in the batch.
        labels: (n,) int64 classes.
        ignored_boxes: (m, 4), faces that are neither positive nor background.
        ignored_images: (m,) int64.
        landmarks: (n, 5, 2) float32 x, y in input pixels, NaN where unknown;
            None if the batch has none.
    """

    boxes: Tensor
    images: Tensor
    labels: Tensor
    ignored_boxes: Tensor
    ignored_images: Tensor
    landmarks: Tensor | None = None

    @classmethod
    def from_rows(
        cls,
        faces: Tensor | list[InstanceData],
        ignored: Tensor | list[InstanceData | None] | None = None,
    ) -> 'FaceTargets':
        """Read mmdet's per-image instances, or MMYOLO's (n, 6) rows.

        A row is image index, class, x1, y1, x2, y2, and optionally the x and
        y of each landmark.
        """
        rows = faces if isinstance(faces, Tensor) else pack_instances(faces)
        if not isinstance(ignored, Tensor):
            ignored = pack_instances(ignored or []).to(rows.device)
        points = rows[:, 6:]
        return cls(
            rows[:, 2:6].float(),
            rows[:, 0].long(),
            rows[:, 1].long(),
            ignored[:, 2:6].float(),
            ignored[:, 0].long(),
            points.float().unflatten(1, (-1, 2)) if points.shape[1] else None,
        )

    def get_ignore_mask(
        self, batch_size: int, size: Sequence[int], stride: int
    ) -> Tensor:
        """Mark the cells of one level that an ignored face covers.

        A cell is covered if its centre lies in the box, expanded to at least
        two strides a side so that a tiny face covers the cells around it.

        Returns:
            (batch_size, h, w) bool, for ``size`` = (h, w).
        """
        height, width = size
        low, high = (self.ignored_boxes / stride).split(2, 1)
        centre, half = (low + high) / 2, ((high - low) / 2).clamp(min=1)
        first = (centre - half - 0.5).ceil().long()
        after = (centre + half - 0.5).floor().long() + 1
        x = torch.stack((first[:, 0], after[:, 0]), 1).clamp(0, width)
        y = torch.stack((first[:, 1], after[:, 1]), 1).clamp(0, height)
        # +1 and -1 at a box's corners become its area under a 2-D prefix sum.
        signs = 2 * torch.eye(2, dtype=torch.int32, device=x.device) - 1
        corners = signs.new_zeros(batch_size, height + 1, width + 1)
        corners.index_put_(
            (self.ignored_images[:, None, None], y[:, :, None], x[:, None]),
            signs,
            accumulate=True,
        )
        return corners.cumsum(1).cumsum(2)[:, :-1, :-1] > 0


def unpack_batch(samples: SampleList | dict) -> tuple:
    """Return the faces, image metadata and ignored faces of a batch."""
    if isinstance(samples, dict):
        return (
            samples['bboxes_labels'],
            samples['img_metas'],
            samples.get('ignored_bboxes_labels'),
        )
    return (
        [sample.gt_instances for sample in samples],
        [sample.metainfo for sample in samples],
        [sample.get('ignored_instances') for sample in samples],
    )
