# Continues the bundled weights on their own errors, and on turned faces.
_base_ = 'facedet_nano_pasted.py'

_base_.train_dataloader.dataset.pipeline[0].quarter_turn_prob = 0.15
train_dataloader = dict(
    sampler=dict(length=8000),
    dataset=dict(
        type='ProposalMixtureDataset',
        proposals='proposals.jsonl',
        ignore_labels=None,
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0012))
train_cfg = dict(max_epochs=9, val_interval=9)
