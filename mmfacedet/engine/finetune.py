"""Hooks that validate the starting model and preserve its landmarks."""

from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.config import ConfigDict
from mmengine.hooks import Hook
from mmengine.structures import InstanceData
from mmyolo.registry import HOOKS

from mmfacedet.engine.hooks.starting_model import (
    build_teacher,
    read_starting_weights,
)
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.evaluation.landmarks import match_landmarks

# The columns of bboxes_labels: image index, label, xyxy box, landmarks.
_FIRST_LANDMARK_COLUMN = 6


@HOOKS.register_module()
class StartingScoreHook(Hook):
    """Validates the weights that training starts from, as epoch 0.

    So the log shows the gain, and the best checkpoint is never worse on val
    than the starting one.
    """

    # After the checkpoint hook has moved an earlier run's files away.
    priority = 'LOWEST'

    def before_train(self, runner: FaceRunner) -> None:
        if runner.iter == 0 and runner.val_loop is not None:
            runner.val_loop.run()


@HOOKS.register_module()
class KeepLandmarksHook(Hook):
    """Pseudo-labels missing landmarks with the ``load_from`` model.

    Training on boxes alone would shift the features that the landmark outputs
    depend on. The teacher gets each batch before colour augmentation.

    Args:
        min_score: Detections with a lower score provide no landmarks.
    """

    def __init__(self, min_score: float = 0.2) -> None:
        self.min_score = min_score
        self.teacher: Any = None

    def before_train(self, runner: FaceRunner) -> None:
        weights = read_starting_weights(runner, type(self).__name__)
        if weights is None:
            return
        teacher = build_teacher(runner, weights)
        head = teacher.bbox_head
        if getattr(head.head_module, 'landmarks', False):
            head.test_cfg = ConfigDict(head.test_cfg, score_thr=self.min_score)
            self.teacher = teacher

    @torch.no_grad()
    def before_train_iter(
        self, runner: FaceRunner, batch_idx: int, data_batch: Any = None
    ) -> None:
        if self.teacher is None:
            return
        targets = data_batch['data_samples']['bboxes_labels']
        image_indices = targets[:, 0]
        boxes = targets[:, 2:_FIRST_LANDMARK_COLUMN]
        landmarks = targets[:, _FIRST_LANDMARK_COLUMN:]
        missing_mask = landmarks.isnan().all(1)
        if not landmarks.numel() or not missing_mask.any():
            return
        batch_detections = _detect_faces(self.teacher, data_batch)
        for image_index, detections in enumerate(batch_detections):
            mask = missing_mask & (image_indices == image_index)
            pseudo_labels = match_landmarks(
                boxes[mask].numpy(),
                detections.bboxes.numpy(force=True),
                detections.keypoints.numpy(force=True),
            )
            landmarks[mask] = torch.from_numpy(pseudo_labels).flatten(1)


def _detect_faces(model: Any, batch: dict) -> list[InstanceData]:
    """Return each image's detections in a training batch, in input pixels."""
    inputs = model.data_preprocessor(batch, training=False)['inputs']
    meta = dict(ori_shape=tuple(inputs.shape[2:]), scale_factor=(1, 1))
    samples = [DetDataSample(metainfo=meta) for _ in inputs]
    return [sample.pred_instances for sample in model.predict(inputs, samples)]
