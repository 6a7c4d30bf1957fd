# GCSEM-YOLO, table 3, +A+B: also the stride-4 head, which is all but GCSEM.
_base_ = '../gcsem_yolo_n_face.py'

model = dict(backbone=dict(type='YOLOv8CSPDarknet'))
