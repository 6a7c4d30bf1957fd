# The recipe for small budgets: cheap crops around faces, at the scale that
# testing at 640 sees, and MuonAdamW, which converges faster than SGD over a
# few thousand steps. mmengine lets no two bases set the same key, so the
# settings are under a separate key for the child config to merge.
short = dict(
    train_dataloader=dict(
        batch_size=16,
        dataset=dict(
            pipeline=[
                dict(
                    type='FaceMosaic',
                    size=256,
                    long_side=640,
                    mosaic_prob=0.5,
                    focus_prob=0.8,
                ),
                dict(type='PackFaces'),
            ]
        ),
    ),
    optim_wrapper=dict(
        optimizer=dict(
            _delete_=True,
            type='MuonAdamW',
            lr=0.004,
            betas=(0.9, 0.99),
            weight_decay=0.05,
        )
    ),
    train_cfg=dict(max_epochs=20, val_interval=20),
    default_hooks=dict(
        param_scheduler=dict(
            scheduler_type='cosine',
            lr_factor=0.01,
            warmup_epochs=1,
            warmup_min_iters=100,
            warmup_bias_lr=0,
        ),
        # A 256-pixel crop gives a stride-64 transformer only 4 x 4 tokens.
        final_epochs=dict(
            type='FinalEpochsHook', mosaic_prob=None, size_factor=1.5
        ),
    ),
)
