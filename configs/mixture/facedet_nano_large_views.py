# Follows facedet_nano_long, on two processes. Views of zoom's initial size
# show large faces with their surroundings.
_base_ = 'facedet_nano_long.py'

_base_.train_dataloader.dataset.pipeline[0].update(
    size=512, face_sizes=(10, 192)
)
train_dataloader = dict(batch_size=16, sampler=dict(length=4000))
optim_wrapper = dict(optimizer=dict(lr=0.0005))
train_cfg = dict(max_epochs=7, val_interval=7)
