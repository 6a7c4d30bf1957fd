"""Turns one of our configs into its counterpart in upstream MMYOLO.

The network, data, strength of augmentation and thresholds stay. The pipeline,
head, assigner, average and runner become MMYOLO's own.
"""

import copy
import os

from mmengine.config import Config
from mmengine.dataset import BaseDataset

_LOAD: list[dict] = [
    dict(type='mmengine.LoadImageFromFile'),
    dict(type='LoadAnnotations', with_bbox=True),
]
_TEST_PIPELINE = [
    _LOAD[0],
    dict(type='YOLOv5KeepRatioResize', scale=(640, 640)),
    dict(
        type='LetterResize',
        scale=(640, 640),
        allow_scale_up=False,
        pad_val=dict(img=114),
    ),
    dict(type='mmdet.LoadAnnotations'),
    dict(
        type='mmdet.PackDetInputs',
        meta_keys=(
            'img_id',
            'img_path',
            'ori_shape',
            'img_shape',
            'scale_factor',
            'pad_param',
        ),
    ),
]


def build_upstream_pipeline(cached: bool = False) -> list[dict]:
    """YOLOv5's training pipeline at 640, without its albumentations step."""
    return [
        *_LOAD,
        dict(
            type='Mosaic',
            img_scale=(640, 640),
            use_cached=cached,
            pre_transform=None if cached else _LOAD,
        ),
        dict(
            type='YOLOv5RandomAffine',
            max_rotate_degree=0.0,
            max_shear_degree=0.0,
            scaling_ratio_range=(0.5, 1.5),
            border=(-320, -320),
        ),
        dict(type='YOLOv5HSVRandomAug'),
        dict(type='mmdet.RandomFlip', prob=0.5),
        dict(type='mmdet.PackDetInputs', meta_keys=('img_shape',)),
    ]


def to_upstream_config(ours: Config, cached: bool = False) -> Config:
    """Return the counterpart; ``cached`` is its mosaic's ``use_cached``."""
    cfg = copy.deepcopy(ours)
    cfg.runner_type = 'Runner'
    _convert_model_config(cfg.model)
    cfg.train_dataloader.collate_fn = dict(type='yolov5_collate')
    cfg.train_dataloader.dataset.update(cache_gb=0)
    cfg.train_dataloader.dataset.pipeline = build_upstream_pipeline(cached)
    for split in 'val', 'test':
        if loader := cfg[f'{split}_dataloader']:
            loader.dataset.pipeline = _TEST_PIPELINE
            # The least padding, which is faster than MMYOLO's default.
            loader.dataset.batch_shapes_cfg = dict(
                type='BatchShapePolicy', batch_size=1, extra_pad_ratio=0
            )
    loader = cfg.train_dataloader
    loader.num_workers = min(loader.num_workers, os.cpu_count() or 1)
    for hook in 'finite_loss', 'acceleration', 'curves':
        del cfg.default_hooks[hook]
    cfg.custom_hooks = [
        dict(
            type='EMAHook',
            ema_type='ExpMomentumEMA',
            momentum=0.0001,
            update_buffers=True,
            strict_load=False,
            priority=49,
        )
    ]
    return cfg


def fill_mosaic_cache(dataset: BaseDataset) -> None:
    """Fill a cached mosaic, whose first samples are too ragged to stack."""
    for index in range(40):
        dataset[index % len(dataset)]


def _convert_model_config(model: Config) -> None:
    model.type = 'YOLODetector'
    model.data_preprocessor.type = 'YOLOv5DetDataPreprocessor'
    model.data_preprocessor.batch_augments = None
    model.test_cfg.max_per_img = model.test_cfg.nms_pre
    head = model.bbox_head
    head.pop('loss_repulsion', None)
    anchored = head.type == 'FaceAnchorHead'
    head.loss_bbox = dict(
        type='IoULoss',
        iou_mode='ciou',
        bbox_format='xywh' if anchored else 'xyxy',
        reduction='mean' if anchored else 'sum',
        return_iou=anchored,
        loss_weight=head.loss_bbox.loss_weight,
    )
    if anchored:
        head.type = 'YOLOv5Head'
        return
    head.type = 'YOLOv8Head'
    head.head_module.type = 'YOLOv8HeadModule'
    assigner = model.train_cfg.assigner
    assigner.type = 'BatchTaskAlignedAssigner'
    del assigner['percentile'], assigner['rescue']
