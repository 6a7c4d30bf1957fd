# Adapts the bundled detector to your faces, in minutes on a CPU:
#   mmfacedet train facedet_nano_finetune --data-root DIR
_base_ = 'facedet_nano.py'

custom_imports = dict(
    imports=[
        'mmfacedet.engine.finetune',
        'mmfacedet.engine.hooks.freeze',
        'mmfacedet.engine.hooks.self_distillation',
    ]
)
load_from = 'mmfacedet::facedet_nano.pth'

# Crops around faces, near the original size that detection uses. The
# distillation covers the scales below these.
_crop = dict(
    _base_.train_dataloader.dataset.pipeline[0],
    size=384,
    long_side=640,
    zoom=(0.7, 1.4),
    focus_prob=0.9,
    face_sizes=(8, 384),
    face_zoom=(0.5, 1.5),
)
train_dataloader = dict(
    batch_size=8,
    num_workers=2,
    sampler=dict(views=40, crowd_power=0),
    dataset=dict(cache_gb=2, pipeline=[_crop, dict(type='PackFaces')]),
)
_pipeline = _base_.val_dataloader.dataset.pipeline
_pipeline[1] = dict(type='FaceShrink', long_side=1920)
val_dataloader = dict(dataset=dict(pipeline=_pipeline))
del _crop, _pipeline

optim_wrapper = dict(optimizer=dict(type='AdamW', lr=0.0005, weight_decay=0))
train_cfg = dict(max_epochs=4, val_interval=2)
default_hooks = dict(
    param_scheduler=dict(lr_factor=0.05, warmup_min_iters=50),
    checkpoint=dict(save_best='coco/ap50_95'),
)
custom_hooks = [
    dict(
        type='EMAHook',
        ema_type='FaceEMA',
        momentum=0.02,
        gamma=20,
        priority=49,
    ),
    dict(type='KeepLandmarksHook'),
    dict(type='StartingScoreHook'),
    dict(
        type='FreezeHook', modules=['backbone.stages.0', 'backbone.stages.1']
    ),
    dict(type='SelfDistillationHook', loss_weight=6.0),
]
