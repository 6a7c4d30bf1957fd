# What `mmfacedet demo` trains: a narrow ADYOLOv5-Face, briefly, on a CPU.
_base_ = 'adyolov5_face.py'

model = dict(
    backbone=dict(widen_factor=0.125),
    neck=dict(widen_factor=0.125, num_rep_units=3),
    bbox_head=dict(
        head_module=dict(widen_factor=0.125), loss_obj=dict(loss_weight=1.0)
    ),
)
train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(
        pipeline=[
            dict(
                type='FaceMosaic',
                size=160,
                long_side=320,
                zoom=(0.8, 1.25),
                focus_prob=0.5,
            ),
            dict(type='PackFaces'),
        ]
    ),
)
_test_pipeline = _base_.val_dataloader.dataset.pipeline
_test_pipeline[1].long_side = None
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=_test_pipeline))
test_dataloader = val_dataloader
test_bfloat16 = False
del _test_pipeline

# AdamW converges much faster than SGD over a few hundred steps.
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=0.01, weight_decay=0.01)
)
train_cfg = dict(max_epochs=50, val_interval=50)
default_hooks = dict(
    param_scheduler=dict(warmup_bias_lr=0, lr_factor=0.05),
    checkpoint=dict(interval=10),
)
