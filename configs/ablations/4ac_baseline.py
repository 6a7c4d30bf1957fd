# 4AC-YOLOv5, Table 2: plain YOLOv5s, at the paper's batch size.
_base_ = '../yolov5_s_face.py'

train_dataloader = dict(batch_size=16)
optim_wrapper = dict(optimizer=dict(batch_size_per_gpu=16))
