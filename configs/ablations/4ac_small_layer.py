# 4AC-YOLOv5, Table 2: only the stride-4 head and its twelve anchors.
_base_ = '../4ac_yolov5_face.py'

model = dict(
    backbone=dict(type='YOLOv5CSPDarknet'),
    neck=dict(
        _delete_=True,
        type='YOLOv5PAFPN',
        in_channels=[128, 256, 512, 1024],
        out_channels=[128, 256, 512, 1024],
        widen_factor=0.5,
    ),
    bbox_head=dict(head_module=dict(in_channels=[128, 256, 512, 1024])),
)
