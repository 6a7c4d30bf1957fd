# ADYOLOv5-Face: YOLOv5s with the gather-and-distribute neck, a fourth head at
# stride 4, and NWD and repulsion beside CIoU. The paper states neither its
# anchors nor its loss weights; docs/adyolov5-face.md lists our choices.
_base_ = 'yolov5_s_face.py'

model = dict(
    backbone=dict(out_indices=(1, 2, 3, 4)),
    neck=dict(
        _delete_=True,
        type='GatherDistributeNeck',
        in_channels=[128, 256, 512, 1024],
        out_channels=[64, 128, 256, 512],
        widen_factor=0.5,
        deepen_factor=0.33,
    ),
    bbox_head=dict(
        head_module=dict(
            in_channels=[64, 128, 256, 512], featmap_strides=[4, 8, 16, 32]
        ),
        prior_generator=dict(
            base_sizes=[
                [(4, 5), (6, 8), (10, 12)],
                [(15, 19), (23, 29), (34, 44)],
                [(50, 64), (75, 98), (112, 148)],
                [(165, 220), (240, 315), (335, 433)],
            ],
            strides=[4, 8, 16, 32],
        ),
        # YOLOv5's weights times 3/4 for four levels. Objectness is a mean over
        # four times the priors as well, so it gets a further factor of 4.
        obj_level_weights=[4.0, 1.0, 0.4, 0.1],
        loss_obj=dict(loss_weight=3.0),
        loss_bbox=dict(
            _delete_=True,
            type='MixedBoxLoss',
            loss_weight=0.0375,
            losses=dict(
                ciou=dict(type='IoULoss', iou_mode='ciou', loss_weight=0.8),
                nwd=dict(type='NWDLoss', constant=12.8, loss_weight=0.2),
            ),
        ),
        loss_repulsion=dict(type='RepulsionLoss'),
    ),
)
