"""A detector whose detections a second network checks, one crop each."""

from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample, SampleList
from mmyolo.registry import MODELS
from torch import Tensor
from torchvision.ops import nms

from mmfacedet.errors import InputError
from mmfacedet.models.detector import YOLOFaceDetector
from mmfacedet.second_stage import MIN_PROPOSAL_SCORE
from mmfacedet.structures.detections import Detections


@MODELS.register_module()
class FaceCascade(YOLOFaceDetector):
    """A frozen first stage that proposes faces, and a ``CropNetwork``.

    Args:
        second_stage: The config of the ``CropNetwork``.
        **kwargs: The first stage, as for :class:`YOLOFaceDetector`.
    """

    def __init__(self, second_stage: dict, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.requires_grad_(False)
        self.second_stage = MODELS.build(second_stage).to(
            memory_format=torch.channels_last
        )

    def loss(
        self, batch_inputs: Tensor, batch_data_samples: SampleList | dict
    ) -> dict[str, Tensor]:
        """Return the second stage's losses on a ``crop_collate`` batch."""
        if 'probabilities' not in batch_data_samples:
            raise InputError(
                'FaceCascade trains its second stage only, which needs the '
                'transform ProposalCrops and the collate_fn crop_collate'
            )
        return self.second_stage.loss(batch_inputs, batch_data_samples)

    def predict(
        self,
        batch_inputs: Tensor,
        batch_data_samples: SampleList,
        rescale: bool = True,
    ) -> SampleList:
        """Run both stages on (b, 3, h, w) RGB in [0, 1]."""
        samples = super().predict(batch_inputs, batch_data_samples, rescale)
        images = (batch_inputs * 255).round().byte().permute(0, 2, 3, 1)
        for image, sample in zip(images.flip(3).cpu(), samples, strict=True):
            self._refine_instances(image.numpy(), sample, rescale)
        return samples

    def _refine_instances(
        self, image: np.ndarray, sample: DetDataSample, is_rescaled: bool
    ) -> None:
        """Replace ``pred_instances``; ``image`` is the input as uint8 BGR."""
        faces = sample.pred_instances
        faces = faces[faces.scores >= MIN_PROPOSAL_SCORE]
        scale, shift = np.ones(2, np.float32), np.zeros(2, np.float32)
        if is_rescaled:
            scale[:] = sample.scale_factor
            shift[:] = sample.get('pad_param', (0,) * 4)[2::-2]
        corners = faces.bboxes.cpu().numpy().reshape(-1, 2, 2) * scale + shift
        proposals = Detections(
            corners.reshape(-1, 4), faces.scores.cpu().numpy()
        )
        refined = self.second_stage.to_second_stage().refine_proposals(
            np.ascontiguousarray(image), proposals
        )
        if refined.landmarks is not None:
            corners = (refined.boxes.reshape(-1, 2, 2) - shift) / scale
            corners = corners.clip(0, sample.ori_shape[1::-1])
            to_tensor = faces.bboxes.new_tensor
            faces.bboxes = to_tensor(corners.reshape(-1, 4))
            faces.scores = to_tensor(refined.scores)
            faces.keypoints = to_tensor((refined.landmarks - shift) / scale)
        faces = faces[faces.scores > self.test_cfg['score_thr']]
        iou = self.test_cfg['nms']['iou_threshold']
        sample.pred_instances = faces[nms(faces.bboxes, faces.scores, iou)]
