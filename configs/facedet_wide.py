# facedet_nano, twice as wide and deeper. It has no trained weights.
_base_ = 'facedet_nano.py'

model = dict(
    backbone=dict(
        stages=[(48, 2, 3), (96, 5, 3), (192, 7, 5), (256, 4, 5), (192, 2, 5)]
    ),
    neck=dict(channels=[96, 192, 256], blocks=[3, 3, 2]),
    bbox_head=dict(head_module=dict(in_channels=[96, 192, 256, 192])),
)
