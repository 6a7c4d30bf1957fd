# The more accurate bundled detector: facedet_nano proposes faces, and a second
# network checks a crop of each. This config fine-tunes that network;
# docs/cascade.md has the steps.
_base_ = 'facedet_nano.py'

model = dict(
    type='FaceCascade',
    second_stage=dict(
        type='CropNetwork',
        backbone=dict(type='MobileNetV4Small', freeze_stem=True),
    ),
)
load_from = 'mmfacedet::facedet_small.pth'

train_dataloader = dict(
    collate_fn=dict(type='crop_collate'),
    sampler=dict(_delete_=True, type='SqrtSampler', length=3200),
    dataset=dict(
        _delete_=True,
        type='ProposalMixtureDataset',
        dataset=dict(
            type='WiderFaceDataset',
            data_root='data/widerface',
            split='train',
            landmark_file='retinaface_gt/train/label.txt',
            subset=dict(part='rest'),
        ),
        model_labels={},
        proposals='proposals.jsonl',
        cache_gb=48,
        pipeline=[dict(type='ProposalCrops')],
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0002, weight_decay=0.03))
train_cfg = dict(max_epochs=5, val_interval=1)
default_hooks = dict(param_scheduler=dict(warmup_min_iters=50))
custom_hooks = [_base_.custom_hooks[0]]
