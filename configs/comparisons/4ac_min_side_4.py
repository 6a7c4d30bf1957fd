# 4AC-YOLOv5 that ignores training faces with a side of up to 4 pixels, not 2.
_base_ = '../4ac_yolov5_face.py'

_base_.train_dataloader.dataset.pipeline[0].min_side = 4
