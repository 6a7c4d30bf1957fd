# ADYOLOv5-Face whose injections start with BatchNorm's usual weight of 1 on
# the global term, not 0.1.
_base_ = '../adyolov5_face.py'

model = dict(neck=dict(global_start_weight=1.0))
