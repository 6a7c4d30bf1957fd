# ADYOLOv5-Face, trained on WIDER FACE and tested on XD-Face, as in the paper.
# XD-Face is its classroom set, in YOLO text.
_base_ = 'adyolov5_face.py'

test_dataloader = dict(
    dataset=dict(type='FaceFolderDataset', data_root='data/xdface')
)
test_evaluator = dict(_delete_=True, type='FaceCocoMetric')
