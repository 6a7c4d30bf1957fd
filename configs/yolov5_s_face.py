# The baseline of ADYOLOv5-Face and 4AC-YOLOv5: YOLOv5s with one class and the
# anchors of YOLO5Face.
_base_ = '_base_/widerface.py'

model = dict(
    bbox_head=dict(
        type='FaceAnchorHead',
        head_module=dict(num_classes=1),
        prior_generator=dict(
            base_sizes=[
                [(4, 5), (8, 10), (13, 16)],
                [(23, 29), (43, 55), (73, 105)],
                [(146, 217), (231, 300), (335, 433)],
            ]
        ),
    )
)
