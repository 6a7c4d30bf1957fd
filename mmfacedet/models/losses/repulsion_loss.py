"""Repulsion loss (Wang et al., 2018), as YOLO-FaceV2 brought it to faces."""

import math

import torch
from mmdet.structures.bbox import bbox_overlaps
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.errors import InputError
from mmfacedet.models.losses.box_loss import promote_to_float32
from mmfacedet.models.task_modules.neighbours import find_nearest_neighbours


def compute_smooth_ln(overlap: Tensor, sigma: float) -> Tensor:
    """Return -ln(1 - x) up to ``sigma``, and its tangent from there on."""
    curved = -torch.log1p(-overlap.clamp(max=sigma))
    straight = (overlap - sigma) / (1 - sigma) - math.log(1 - sigma)
    return torch.where(overlap > sigma, straight, curved)


@MODELS.register_module()
class RepulsionLoss(nn.Module):
    """Pushes predictions off other faces and off those faces' predictions.

    RepGT is smooth-ln of the fraction a prediction covers of the other face
    that it overlaps most. RepBox is smooth-ln of its IoU with each
    neighbour's best prediction. Both are averaged over all predictions.

    YOLO-FaceV2 detaches the predictions and compares all pairs. Here the
    gradient flows, and only a face's nearest neighbours are looked at, so the
    cost grows with the number of faces rather than with its square.

    Args:
        gt_weight: Multiplies RepGT.
        box_weight: Multiplies RepBox.
        sigma: Where smooth-ln turns linear, in [0, 1).
        min_iou: Overlaps up to this are free.
        neighbours: How many other faces can repel a face's predictions.
    """

    def __init__(
        self,
        gt_weight: float = 0.01,
        box_weight: float = 0.01,
        sigma: float = 0.5,
        min_iou: float = 0.1,
        neighbours: int = 4,
    ) -> None:
        super().__init__()
        if not 0 <= sigma < 1:
            raise InputError(f'sigma must lie in [0, 1), not {sigma}')
        self.gt_weight = gt_weight
        self.box_weight = box_weight
        self.sigma = sigma
        self.min_iou = min_iou
        self.neighbours = neighbours

    def forward(
        self,
        pred: Tensor,
        face_index: Tensor,
        faces: Tensor,
        face_images: Tensor,
    ) -> Tensor:
        """Return the loss of a batch's positive predictions.

        Args:
            pred: (p, 4) corners in input pixels.
            face_index: (p,) the face that each is assigned to.
            faces: (n, 4) corners in input pixels.
            face_images: (n,) the image of each face.
        """
        pred, faces = promote_to_float32(pred), promote_to_float32(faces)
        if not len(pred):
            return pred.sum()
        neighbours = find_nearest_neighbours(
            faces, face_images, self.neighbours
        )
        # One pair for each prediction and neighbour of its face.
        pred_indices, column_indices = (neighbours[face_index] >= 0).nonzero(
            as_tuple=True
        )
        neighbour_indices = neighbours[
            face_index[pred_indices], column_indices
        ]
        boxes = pred[pred_indices]

        with torch.no_grad():
            neighbour_ious = _compute_iou(boxes, faces[neighbour_indices])
            closest_pairs = _find_argmax_by_group(
                neighbour_ious, pred_indices, len(pred)
            )[pred_indices]
            pair_indices = torch.arange(
                len(pred_indices), device=pred_indices.device
            )
            gt_mask = (closest_pairs == pair_indices) & (
                neighbour_ious > self.min_iou
            )
            target_ious = _compute_iou(pred, faces[face_index])
            neighbour_preds = _find_argmax_by_group(
                target_ious, face_index, len(faces)
            )[neighbour_indices]
        neighbour_iofs = bbox_overlaps(
            faces[neighbour_indices], boxes, 'iof', is_aligned=True
        )
        rep_gt = compute_smooth_ln(neighbour_iofs, self.sigma) * gt_mask
        pred_ious = _compute_iou(boxes, pred[neighbour_preds])
        box_mask = (neighbour_preds >= 0) & (pred_ious > self.min_iou)
        rep_box = compute_smooth_ln(pred_ious, self.sigma) * box_mask
        total = self.gt_weight * rep_gt + self.box_weight * rep_box
        return total.sum() / len(pred)


def _compute_iou(first: Tensor, second: Tensor) -> Tensor:
    return bbox_overlaps(first, second, is_aligned=True)


def _find_argmax_by_group(
    values: Tensor, groups: Tensor, count: int
) -> Tensor:
    """Return the (count,) index of each group's largest value; -1 if none."""
    top = values.new_full((count,), -1).scatter_reduce(
        0, groups, values, 'amax'
    )
    index = torch.arange(len(values), device=values.device)
    index = index.where(values == top[groups], -1)
    return index.new_full((count,), -1).scatter_reduce(
        0, groups, index, 'amax'
    )
