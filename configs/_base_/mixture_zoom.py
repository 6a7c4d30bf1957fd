# The mixture for models that run through zoom and find faces at any angle,
# which is what TileMosaic's defaults suit.
_base_ = 'mixture.py'

_training_set = _base_.mixture.train_dataloader.dataset
mixture = dict(
    model=dict(bbox_head=dict(max_ignored_score=0.3)),
    train_dataloader=dict(
        batch_size=96,
        dataset=dict(
            pipeline=[
                dict(type='TileMosaic', size=512),
                dict(type='PackFaces'),
            ]
        ),
    ),
    # The held-out images of every source choose the checkpoint.
    val_dataloader=dict(
        dataset=dict(
            _delete_=True,
            type='FaceMixtureDataset',
            dataset=dict(_training_set.dataset, subset=dict(part='held_out')),
            model_labels=_training_set.model_labels,
            test_mode=True,
            pipeline=[
                dict(type='LoadImageFromFile'),
                dict(type='FaceShrink', long_side=1024),
                dict(type='mmdet.LoadAnnotations'),
                dict(
                    type='PackFaces',
                    meta_keys=(
                        'img_id',
                        'img_path',
                        'ori_shape',
                        'img_shape',
                        'scale_factor',
                        'test_size',
                    ),
                ),
            ],
        )
    ),
    train_cfg=dict(max_epochs=36, val_interval=4),
    custom_hooks=[],
)
del _training_set
