# Trains facedet_small's second stage from ImageNet weights, on the proposals
# of the bundled facedet_nano.
_base_ = ['../facedet_small.py', '../_base_/mixture.py']
_mixture = _base_.pop('mixture')

model = dict(
    _mixture.model,
    second_stage=dict(
        backbone=dict(
            init_cfg=dict(
                type='Pretrained', checkpoint='mobilenetv4_conv_small.pth'
            )
        )
    ),
)
load_from = 'mmfacedet::facedet_nano.pth'
train_dataloader = dict(
    sampler=dict(length=16_000),
    dataset=dict(
        weight=0.27,
        model_labels=_mixture.train_dataloader.dataset.model_labels,
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0012))
train_cfg = dict(max_epochs=19, val_interval=19)
del _mixture
