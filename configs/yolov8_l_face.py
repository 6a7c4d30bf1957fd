_base_ = 'yolov8_s_face.py'

model = dict(
    backbone=dict(
        deepen_factor=1.0, widen_factor=1.0, last_stage_out_channels=512
    ),
    neck=dict(
        deepen_factor=1.0,
        widen_factor=1.0,
        in_channels=[256, 512, 512],
        out_channels=[256, 512, 512],
    ),
    bbox_head=dict(
        head_module=dict(widen_factor=1.0, in_channels=[256, 512, 512])
    ),
)
