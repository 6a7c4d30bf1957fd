# ADYOLOv5-Face, Table 3, "+neck +head", with the box loss of the rows before
# it. adyolov5_face is the next row, and adds NWD.
_base_ = '../adyolov5_face.py'

model = dict(
    bbox_head=dict(
        loss_bbox=dict(
            losses=dict(
                _delete_=True, ciou=dict(type='IoULoss', iou_mode='ciou')
            )
        )
    )
)
