# The recipe for large data sets: WIDER FACE beside model-labelled photos,
# in packed views, with MuonAdamW. docs/mixtures.md describes the
# data. As in short.py, the settings are under a key of their own.
_weights = dict(
    crowds=0.11,
    classrooms=0.045,
    groups=0.095,
    actions=0.09,
    flickr=0.085,
    voc=0.1,
    coco=0.04,
    news=0.035,
    covered=0.025,
    workers=0.025,
    masks=0.01,
    helmets=0.007,
    things=0.011,
    pets=0.02,
    monkeys=0.012,
)
mixture = dict(
    model=dict(
        data_preprocessor=dict(
            batch_augments=[
                dict(
                    type='mmyolo.BatchColourJitter',
                    hue=0.03,
                    saturation=0.5,
                    value=0.35,
                ),
                dict(
                    type='mmyolo.BatchDegrade',
                    grey=0.09,
                    blur=0.1,
                    tone=0.2,
                    dim=0.06,
                    noise=0.1,
                ),
            ]
        )
    ),
    train_dataloader=dict(
        batch_size=32,
        drop_last=True,
        sampler=dict(_delete_=True, type='DefaultSampler'),
        dataset=dict(
            _delete_=True,
            type='FaceMixtureDataset',
            dataset=dict(
                type='WiderFaceDataset',
                data_root='data/widerface',
                split='train',
                landmark_file='retinaface_gt/train/label.txt',
                subset=dict(part='rest'),
            ),
            weight=0.29,
            ignore_labels='model_labels/wider',
            model_labels={
                f'model_labels/{name}': weight
                for name, weight in _weights.items()
            },
            cache_gb=48,
            # For testing at 640: small faces, and nearly all of them upright.
            pipeline=[
                dict(
                    type='TileMosaic',
                    size=640,
                    scale_range=(0.42, 1.2),
                    face_sizes=(5, 64),
                    isolate_prob=0.02,
                    enlarge_prob=0.01,
                    quarter_turn_prob=0.02,
                    tilt_prob=0.06,
                    min_side=2.5,
                ),
                dict(type='PackFaces'),
            ],
        ),
    ),
    optim_wrapper=dict(
        optimizer=dict(
            _delete_=True,
            type='MuonAdamW',
            lr=0.0035,
            betas=(0.9, 0.99),
            weight_decay=0.1,
        )
    ),
    train_cfg=dict(max_epochs=5, val_interval=5),
    default_hooks=dict(
        param_scheduler=dict(
            scheduler_type='linear',
            lr_factor=0.003,
            warmup_epochs=0,
            warmup_min_iters=250,
            warmup_bias_lr=0,
        )
    ),
)
del _weights
