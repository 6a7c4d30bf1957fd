"""Packs training samples and stacks them into a batch."""

from collections.abc import Sequence

import numpy as np
import torch
from mmdet.datasets.transforms import PackDetInputs
from mmengine.dataset import COLLATE_FUNCTIONS
from mmyolo.registry import TRANSFORMS
from torch.utils.data import default_collate

from mmfacedet.rows import pack_instances


@TRANSFORMS.register_module()
class PackFaces(PackDetInputs):
    """``PackDetInputs`` that leaves the pixels channels-last, uncopied.

    ``gt_landmarks`` become the instances' ``keypoints``.
    """

    mapping_table = PackDetInputs.mapping_table | {'gt_landmarks': 'keypoints'}

    def transform(self, results: dict) -> dict:
        image = np.ascontiguousarray(results.pop('img'))
        packed = super().transform(results)
        packed['inputs'] = torch.from_numpy(image).permute(2, 0, 1)
        return packed


@COLLATE_FUNCTIONS.register_module()
def face_collate(batch: Sequence[dict]) -> dict:
    """Stack as ``yolov5_collate`` does, but keep the ignored faces.

    Returns:
        ``inputs``, (b, 3, h, w) uint8 and channels-last, and ``data_samples``
        with the rows ``bboxes_labels`` and ``ignored_bboxes_labels``.
    """
    pixels = default_collate([s['inputs'].permute(1, 2, 0) for s in batch])
    samples = [sample['data_samples'] for sample in batch]
    return {
        'inputs': pixels.permute(0, 3, 1, 2),
        'data_samples': {
            'bboxes_labels': pack_instances([s.gt_instances for s in samples]),
            'ignored_bboxes_labels': pack_instances(
                [s.ignored_instances for s in samples]
            ),
        },
    }
