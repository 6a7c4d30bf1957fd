"""Test-time augmentation over sizes and flips."""

import torch
from mmcv.ops import batched_nms
from mmdet.models.test_time_augs import DetTTAModel
from mmdet.structures import DetDataSample, SampleList
from mmengine.structures import InstanceData
from mmyolo.registry import MODELS

from mmfacedet.errors import InputError
from mmfacedet.models.detector import describe_nms
from mmfacedet.structures.landmarks import MIRRORED


@MODELS.register_module()
class FaceTTAModel(DetTTAModel):
    """Merges views by NMS, keeping landmarks, and says so in the protocol."""

    def _merge_single_sample(self, data_samples: SampleList) -> DetDataSample:
        faces = InstanceData.cat([_undo_flip(view) for view in data_samples])
        if len(faces):
            merged, kept = batched_nms(
                faces.bboxes, faces.scores, faces.labels, self.tta_cfg['nms']
            )
            faces = faces[kept]
            faces.scores = merged[:, -1]
        cap = self.tta_cfg.get('max_per_img', -1)
        sample = data_samples[0]
        sample.pred_instances = faces if cap == -1 else faces[:cap]
        sample.set_metainfo(
            {'test_protocol': self._describe_protocol(data_samples)}
        )
        return sample

    def _describe_protocol(self, views: SampleList) -> str:
        sizes = ', '.join(dict.fromkeys(view.test_size for view in views))
        flips = ' and flips' if any(view.flip for view in views) else ''
        thresholds = views[0].test_protocol.removeprefix(views[0].test_size)
        return (
            f'TTA of {sizes}{flips}{thresholds}; '
            f'merged with {describe_nms(self.tta_cfg)}'
        )


def _undo_flip(view: DetDataSample) -> InstanceData:
    faces = view.pred_instances
    if not view.flip:
        return faces
    if view.flip_direction != 'horizontal':
        raise InputError(
            f'Faces allow horizontal flips, not {view.flip_direction} ones'
        )
    width = view.ori_shape[1]
    left, top, right, bottom = faces.bboxes.unbind(1)
    faces.bboxes = torch.stack((width - right, top, width - left, bottom), 1)
    if 'keypoints' in faces:
        x, y = faces.keypoints[:, MIRRORED].unbind(2)
        faces.keypoints = torch.stack((width - x, y), 2)
    return faces
