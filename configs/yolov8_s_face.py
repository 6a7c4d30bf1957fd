# The baseline of GCSEM-YOLO: YOLOv8s with one class. The head's losses are its
# defaults, which are YOLOv8's.
_base_ = '_base_/widerface.py'

model = dict(
    backbone=dict(
        _delete_=True,
        type='YOLOv8CSPDarknet',
        deepen_factor=0.33,
        widen_factor=0.5,
    ),
    neck=dict(
        _delete_=True,
        type='YOLOv8PAFPN',
        in_channels=[256, 512, 1024],
        out_channels=[256, 512, 1024],
        deepen_factor=0.33,
        widen_factor=0.5,
    ),
    bbox_head=dict(
        _delete_=True,
        type='FaceAnchorFreeHead',
        head_module=dict(
            type='FaceAnchorFreeHeadModule',
            num_classes=1,
            in_channels=[256, 512, 1024],
            widen_factor=0.5,
            featmap_strides=[8, 16, 32],
        ),
        prior_generator=dict(
            type='mmdet.MlvlPointGenerator', offset=0.5, strides=[8, 16, 32]
        ),
        loss_bbox=dict(type='IoULoss', iou_mode='ciou', loss_weight=7.5),
    ),
    # With these two options off: YOLOv8's assignments in less memory.
    train_cfg=dict(
        assigner=dict(
            type='ATWAssigner',
            num_classes=1,
            topk=10,
            alpha=0.5,
            beta=6.0,
            eps=1e-9,
            use_ciou=True,
            percentile=None,
            rescue=False,
        )
    ),
)

# The paper's 300 epochs of SGD from 0.01 to 1e-4. The linear decay, the
# clipping and the last ten epochs without mosaics are YOLOv8's.
train_cfg = dict(max_epochs=300)
default_hooks = dict(
    param_scheduler=dict(scheduler_type='linear', lr_factor=0.01),
    final_epochs=dict(type='FinalEpochsHook', epochs=10, mosaic_prob=0.0),
)
optim_wrapper = dict(clip_grad=dict(max_norm=10.0))
