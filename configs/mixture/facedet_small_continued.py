# Continues the bundled second stage, on proposals that were mined with
# --teacher, so that doubtful boxes have soft targets.
_base_ = 'facedet_small_mixture.py'

model = dict(second_stage=dict(backbone=dict(init_cfg=None), box_weight=3.0))
load_from = 'mmfacedet::facedet_small.pth'
optim_wrapper = dict(optimizer=dict(lr=0.0009))
train_cfg = dict(max_epochs=29, val_interval=29)
