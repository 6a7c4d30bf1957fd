_base_ = ['../adyolov5_face.py', '../_base_/mixture_cpu.py']
_base_.merge(_base_.pop('mixture'))

# Objectness is a mean over the priors, and a small view has fewer of them.
model = dict(bbox_head=dict(loss_obj=dict(loss_weight=1.5)))

train_dataloader = dict(sampler=dict(length=2240))
train_cfg = dict(max_epochs=17, val_interval=17)
