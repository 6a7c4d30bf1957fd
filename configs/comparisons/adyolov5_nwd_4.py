# ADYOLOv5-Face with an NWD constant of 4 pixels, not 12.8. The term then
# saturates on large faces, and has a steeper gradient on tiny ones.
_base_ = '../adyolov5_face.py'

model = dict(
    bbox_head=dict(loss_bbox=dict(losses=dict(nwd=dict(constant=4.0))))
)
