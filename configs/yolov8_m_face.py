_base_ = 'yolov8_s_face.py'

model = dict(
    backbone=dict(
        deepen_factor=0.67, widen_factor=0.75, last_stage_out_channels=768
    ),
    neck=dict(
        deepen_factor=0.67,
        widen_factor=0.75,
        in_channels=[256, 512, 768],
        out_channels=[256, 512, 768],
    ),
    bbox_head=dict(
        head_module=dict(widen_factor=0.75, in_channels=[256, 512, 768])
    ),
)
