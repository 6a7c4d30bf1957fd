# Continues the bundled weights for under an hour on one core. So short a
# run keeps accuracy only at a low rate and without quarter turns.
_base_ = 'facedet_nano_mixture.py'

load_from = 'mmfacedet::facedet_nano.pth'
train_dataloader = dict(
    batch_size=32,
    sampler=dict(type='SqrtSampler', length=8000),
    dataset=dict(
        pipeline=[
            dict(
                type='TileMosaic',
                size=320,
                scale_range=(0.5, 1.4),
                face_sizes=(10, 128),
                quarter_turn_prob=0,
                enlarge_prob=0.08,
                tiles_per_image=2,
            ),
            dict(type='PackFaces'),
        ]
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0015, weight_decay=0.02))
train_cfg = dict(max_epochs=10, val_interval=10)
default_hooks = dict(param_scheduler=dict(warmup_min_iters=50))
custom_hooks = [
    dict(
        type='EMAHook',
        ema_type='FaceEMA',
        momentum=0.004,
        gamma=100,
        priority=49,
    )
]
