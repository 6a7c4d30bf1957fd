# Follows facedet_small_continued, on two processes. It gives more weight to
# boxes and landmarks, and shows more enlarged and turned crops.
_base_ = 'facedet_small_continued.py'

model = dict(second_stage=dict(box_weight=4.0, landmark_weight=10.0))
train_dataloader = dict(
    sampler=dict(length=32_000),
    dataset=dict(
        pipeline=[
            dict(type='ProposalCrops', enlarge_prob=0.1, rotate_prob=0.17)
        ]
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0012))
train_cfg = dict(max_epochs=21, val_interval=21)
