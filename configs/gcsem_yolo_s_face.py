# GCSEM-YOLO-s: YOLOv8s with WIoUv3 and the adaptive filter (the paper's A), a
# fourth head at stride 4 (B) and GCSEM (C). docs/gcsem-yolo.md lists our
# interpretations.
_base_ = 'yolov8_s_face.py'

model = dict(
    backbone=dict(type='YOLOv8GCSEMDarknet', out_indices=(1, 2, 3, 4)),
    neck=dict(
        in_channels=[128, 256, 512, 1024], out_channels=[128, 256, 512, 1024]
    ),
    bbox_head=dict(
        head_module=dict(
            in_channels=[128, 256, 512, 1024], featmap_strides=[4, 8, 16, 32]
        ),
        prior_generator=dict(strides=[4, 8, 16, 32]),
        loss_bbox=dict(_delete_=True, type='WIoUv3Loss', loss_weight=7.5),
    ),
    train_cfg=dict(assigner=dict(percentile=95, rescue=True)),
)
