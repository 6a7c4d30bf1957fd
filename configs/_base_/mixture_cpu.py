# The mixture for a few core-hours, on two processes. Small views in small
# batches give the most steps, and WIDER FACE's own labels weigh more.
_base_ = 'mixture.py'

_base_.mixture.train_dataloader.dataset.pipeline[0].update(
    size=256, quarter_turn_prob=0
)
mixture = dict(
    train_dataloader=dict(
        batch_size=8,
        num_workers=0,
        sampler=dict(type='SqrtSampler', length=3280),
        dataset=dict(weight=0.6, ignore_labels=None, cache_gb=5),
    ),
    optim_wrapper=dict(optimizer=dict(lr=0.004, weight_decay=0.05)),
    train_cfg=dict(max_epochs=21, val_interval=21),
    default_hooks=dict(
        param_scheduler=dict(warmup_min_iters=150),
        # Larger views hold large faces, and are closer to the test size.
        final_epochs=dict(
            type='FinalEpochsHook', epochs=2, mosaic_prob=None, size_factor=1.5
        ),
    ),
)
