# 4AC-YOLOv5 with anchors from Euclidean k-means. Six of them are for faces
# from 32 pixels, against four of those clustered on logarithms.
_base_ = '../4ac_yolov5_face.py'

model = dict(
    bbox_head=dict(
        prior_generator=dict(
            base_sizes=[
                [(4, 5), (6, 8), (8, 11)],
                [(12, 15), (17, 21), (24, 30)],
                [(34, 43), (50, 66), (75, 99)],
                [(119, 157), (189, 248), (300, 396)],
            ]
        )
    )
)
