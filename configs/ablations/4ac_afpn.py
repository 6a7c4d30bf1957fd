# 4AC-YOLOv5, Table 2: only AFPN, on three levels (sampling strides up to 4).
_base_ = '4ac_baseline.py'

model = dict(
    neck=dict(type='AFPN', out_channels=[128, 256, 512]),
    bbox_head=dict(head_module=dict(in_channels=[128, 256, 512])),
)
