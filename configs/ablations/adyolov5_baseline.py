# ADYOLOv5-Face, Table 3, "baseline": YOLOv5s with the repulsion loss.
_base_ = '../yolov5_s_face.py'

model = dict(bbox_head=dict(loss_repulsion=dict(type='RepulsionLoss')))
