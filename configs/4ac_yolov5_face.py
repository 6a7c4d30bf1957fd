# 4AC-YOLOv5: YOLOv5s with a fourth head at stride 4, the AFPN neck, and
# C3MultiRes throughout. docs/4ac-yolov5.md says what the paper leaves open.
_base_ = 'yolov5_s_face.py'

model = dict(
    backbone=dict(type='YOLOv5MultiResDarknet', out_indices=(1, 2, 3, 4)),
    neck=dict(
        type='AFPN',
        in_channels=[128, 256, 512, 1024],
        out_channels=[64, 128, 256, 512],
        block_cfg=dict(type='C3MultiRes'),
    ),
    bbox_head=dict(
        head_module=dict(
            in_channels=[64, 128, 256, 512], featmap_strides=[4, 8, 16, 32]
        ),
        prior_generator=dict(
            # k-means on WIDER FACE's training faces at long side 640.
            base_sizes=[
                [(3.0, 3.8), (4.2, 5.2), (5.5, 7.0)],
                [(7.0, 8.9), (9.1, 11.6), (12.0, 15.2)],
                [(16.3, 20.8), (22.9, 29.0), (33.0, 42.0)],
                [(50.7, 67.1), (87.2, 115.3), (187.4, 247.6)],
            ],
            strides=[4, 8, 16, 32],
        ),
        # YOLOv5's weights times 3/4 for four levels. Objectness is a mean over
        # four times the priors as well, so it gets a further factor of 4.
        obj_level_weights=[4.0, 1.0, 0.4, 0.1],
        loss_obj=dict(loss_weight=3.0),
        loss_bbox=dict(loss_weight=0.0375),
    ),
)

# The paper's batch; its 250 epochs at 640x640 are inherited.
train_dataloader = dict(batch_size=16)
optim_wrapper = dict(optimizer=dict(batch_size_per_gpu=16))
