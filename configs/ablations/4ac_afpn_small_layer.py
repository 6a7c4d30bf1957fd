# 4AC-YOLOv5, Table 1: AFPN on four levels (sampling strides up to 8), without
# C3MultiRes.
_base_ = '../4ac_yolov5_face.py'

model = dict(backbone=dict(type='YOLOv5CSPDarknet'), neck=dict(block_cfg=None))
