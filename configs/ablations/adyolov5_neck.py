# ADYOLOv5-Face, Table 3, "+neck": gather-and-distribute with three heads.
_base_ = 'adyolov5_baseline.py'

model = dict(
    backbone=dict(out_indices=(1, 2, 3, 4)),
    neck=dict(
        _delete_=True,
        type='GatherDistributeNeck',
        out_channels=[128, 256, 512],
        widen_factor=0.5,
        deepen_factor=0.33,
    ),
    bbox_head=dict(head_module=dict(in_channels=[128, 256, 512])),
)
