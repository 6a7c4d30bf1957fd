# Follows facedet_nano_continued for three minutes. Pasted heads restore the
# detection of lone small faces, which TileMosaic alone rarely shows.
_base_ = 'facedet_nano_continued.py'

train_dataloader = dict(
    sampler=dict(length=4800),
    dataset=dict(
        pipeline=[
            _base_.train_dataloader.dataset.pipeline[0],
            dict(type='PasteHeads'),
            dict(type='PackFaces'),
        ]
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0004))
train_cfg = dict(max_epochs=1)
