# The bundled detector: boxes and five landmarks, for images at original size.
_base_ = '_base_/widerface.py'

_strides = [8, 16, 32, 64]
model = dict(
    data_preprocessor=dict(
        batch_augments=[
            dict(type='mmyolo.BatchColourJitter', hue=0.04),
            dict(type='mmyolo.BatchDegrade'),
        ]
    ),
    backbone=dict(
        _delete_=True,
        type='NanoBackbone',
        # Channels, blocks and their kernel, at the strides 4 to 64.
        stages=[(32, 1, 3), (48, 3, 3), (96, 4, 3), (128, 4, 5), (128, 2, 5)],
    ),
    neck=dict(
        _delete_=True, type='NanoFPN', channels=[48, 96, 128], blocks=[2, 2, 1]
    ),
    bbox_head=dict(
        _delete_=True,
        type='FaceAnchorFreeHead',
        head_module=dict(
            type='FaceDirectHeadModule',
            num_classes=1,
            in_channels=[48, 96, 128, 128],
            featmap_strides=_strides,
            landmarks=True,
        ),
        prior_generator=dict(
            type='mmdet.MlvlPointGenerator', offset=0.5, strides=_strides
        ),
        loss_cls=dict(type='mmdet.CrossEntropyLoss', use_sigmoid=True),
        loss_bbox=dict(type='IoULoss', iou_mode='ciou', loss_weight=2.5),
        loss_landmarks=dict(type='LandmarkLoss'),
    ),
    train_cfg=dict(
        assigner=dict(
            type='ATWAssigner',
            num_classes=1,
            topk=7,
            alpha=0.5,
            beta=3.0,
            percentile=None,
        )
    ),
    test_cfg=dict(nms=dict(iou_threshold=0.4)),
)
tta_model = dict(tta_cfg=dict(nms=dict(iou_threshold=0.4)))

_training_images = dict(
    type='WiderFaceDataset',
    data_root='data/widerface',
    split='train',
    landmark_file='retinaface_gt/train/label.txt',
)
_crop = dict(
    type='FaceMosaic',
    size=256,
    long_side=1024,
    zoom=(0.5, 1.3),
    mosaic_prob=0.25,
    focus_prob=0.8,
    face_sizes=(8, 512),
    face_zoom=(0.25, 2.0),
    stretch=1.2,
    antialias=True,
    min_side=3,
    min_visible=0.35,
)
train_dataloader = dict(
    batch_size=32,
    drop_last=True,
    sampler=dict(
        _delete_=True, type='SqrtSampler', views=300, crowd_power=0.35
    ),
    dataset=dict(
        **_training_images,
        subset=dict(part='rest'),
        pipeline=[_crop, dict(type='PasteHeads'), dict(type='PackFaces')],
    ),
)

# Held-out training images choose the checkpoint; WIDER's val is only logged.
_pipeline = _base_.test_dataloader.dataset.pipeline
_pipeline[1].long_side = None
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_bfloat16 = False
val_dataloader = dict(
    dataset=dict(
        **_training_images,
        subset=dict(part='held_out'),
        pipeline=[*_pipeline[:-1], dict(_pipeline[-1], type='PackFaces')],
    )
)
val_evaluator = [dict(type='FaceCocoMetric'), dict(type='LandmarkMetric')]

optim_wrapper = dict(
    optimizer=dict(
        _delete_=True, type='MuonAdamW', lr=0.009, weight_decay=0.05
    )
)
train_cfg = dict(max_epochs=36, val_interval=4)
default_hooks = dict(
    param_scheduler=dict(
        scheduler_type='linear',
        lr_factor=0.005,
        warmup_epochs=0,
        warmup_min_iters=200,
        warmup_bias_lr=0,
    ),
    checkpoint=dict(save_best='coco/ap50'),
)
custom_hooks = [
    # An averaging window of 500 steps.
    dict(
        type='EMAHook',
        ema_type='FaceEMA',
        momentum=0.002,
        gamma=200,
        priority=49,
    ),
    # Small crops are cheap, but show large faces without their surroundings.
    dict(
        type='mmdet.PipelineSwitchHook',
        switch_epoch=30,
        switch_pipeline=[
            dict(_crop, type='mmyolo.FaceMosaic', size=384),
            dict(type='mmyolo.PasteHeads', count=2),
            dict(type='mmyolo.PackFaces'),
        ],
    ),
]
del _crop, _pipeline, _strides, _training_images
