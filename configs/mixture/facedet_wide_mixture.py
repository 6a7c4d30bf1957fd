_base_ = ['../facedet_wide.py', '../_base_/mixture_zoom.py']
_base_.merge(_base_.pop('mixture'))

optim_wrapper = dict(optimizer=dict(lr=0.005, weight_decay=0.06))
