# Follows facedet_nano_mined, on two processes.
_base_ = 'facedet_nano_mined.py'

optim_wrapper = dict(optimizer=dict(lr=0.0022))
train_cfg = dict(max_epochs=36, val_interval=36)
