# GCSEM-YOLO, table 3, first row. It is labelled YOLOv8s, but its figures and
# the text are YOLOv8n's. All rows have our fallback assignment for tiny faces,
# which is not the paper's; yolov8_n_face is this row without it.
_base_ = '../yolov8_n_face.py'

model = dict(train_cfg=dict(assigner=dict(rescue=True)))
