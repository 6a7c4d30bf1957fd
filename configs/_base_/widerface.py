# Data, schedule and runtime of all models. Each model's config adds the
# network, and changes the recipe where its paper does.
_base_ = 'mmyolo::yolov5/yolov5_s-v61_syncbn_fast_8xb16-300e_coco.py'

custom_imports = dict(imports=['mmfacedet.engine'], allow_failed_imports=False)
runner_type = 'FaceRunner'

model = dict(
    type='YOLOFaceDetector',
    data_preprocessor=dict(
        type='FaceDataPreprocessor',
        batch_augments=[dict(type='mmyolo.BatchColourJitter')],
    ),
    # YOLO5Face's thresholds. nms_pre leaves 50 boxes to each of 2,000 faces.
    test_cfg=dict(
        multi_label=False,
        score_thr=0.02,
        nms_pre=100_000,
        nms=dict(iou_threshold=0.5),
        max_per_img=None,
    ),
)

train_dataloader = dict(
    batch_size=32,
    collate_fn=dict(_delete_=True, type='face_collate'),
    dataset=dict(
        _delete_=True,
        type='WiderFaceDataset',
        data_root='data/widerface',
        split='train',
        cache_gb=48,
        pipeline=[
            dict(type='FaceMosaic', size=640, mosaic_prob=1.0),
            dict(type='PackFaces'),
        ],
    ),
)

_load = dict(type='LoadImageFromFile')
_pack = [
    dict(type='mmdet.LoadAnnotations'),
    dict(
        type='mmdet.PackDetInputs',
        meta_keys=(
            'img_id',
            'img_path',
            'ori_shape',
            'img_shape',
            'scale_factor',
            'test_size',
            'flip',
            'flip_direction',
        ),
    ),
]
val_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type='WiderFaceDataset',
        data_root='data/widerface',
        split='val',
        test_mode=True,
        pipeline=[_load, dict(type='FaceLetterbox', long_side=640), *_pack],
    )
)
test_dataloader = val_dataloader
val_evaluator = dict(
    _delete_=True,
    type='WiderFaceMetric',
    gt_dir='data/widerface',
    with_coco=True,
)
test_evaluator = val_evaluator
test_bfloat16 = True

tta_model = dict(
    type='FaceTTAModel',
    tta_cfg=dict(nms=dict(iou_threshold=0.5), max_per_img=None),
)
tta_pipeline = [
    _load,
    dict(
        type='TestTimeAug',
        transforms=[
            [dict(type='mmdet.RandomFlip', prob=prob) for prob in (0.0, 1.0)],
            [
                dict(type='FaceLetterbox', long_side=side)
                for side in (640, 1024, 1600)
            ],
            *([step] for step in _pack),
        ],
    ),
]

# SGD from 0.01 to 1e-5 over 250 epochs, as in ADYOLOv5-Face. The losses are
# sums over the batch, so the rate holds for any batch size. The weight decay
# of 5e-4 is for 64 images, and FaceRunner scales it with the total batch.
train_cfg = dict(max_epochs=250, val_interval=10)
optim_wrapper = dict(optimizer=dict(batch_size_per_gpu=32))
default_hooks = dict(
    param_scheduler=dict(
        _delete_=True,
        type='FaceScheduleHook',
        scheduler_type='cosine',
        lr_factor=0.001,
    ),
    checkpoint=dict(
        type='FaceCheckpointHook',
        interval=1,
        max_keep_ckpts=2,
        save_best='widerface/hard',
    ),
    finite_loss=dict(type='FiniteLossHook'),
    acceleration=dict(type='AccelerationHook'),
    curves=dict(type='CurvesHook'),
)
# MMYOLO has no registry for this, and mmengine warns on looking there.
log_processor = dict(_scope_='mmengine')
custom_hooks = [
    dict(type='EMAHook', ema_type='FaceEMA', momentum=0.0001, priority=49)
]

# MMYOLO's variables (img_scale, max_epochs and the like) are already used in
# the dicts above so overriding them has no effect. Delete them.
_kept = {
    *dir(),
    'default_scope',
    'env_cfg',
    'load_from',
    'log_level',
    'param_scheduler',
    'resume',
    'test_cfg',
    'val_cfg',
    'visualizer',
}
for _name in set(_base_) - _kept:
    del _base_[_name]
del _kept, _load, _name, _pack
