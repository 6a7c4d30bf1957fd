_base_ = ['../4ac_yolov5_face.py', '../_base_/mixture_cpu.py']
_base_.merge(_base_.pop('mixture'))

# Objectness is a mean over the priors, and a small view has fewer of them.
model = dict(bbox_head=dict(loss_obj=dict(loss_weight=1.5)))

# Against false positives: more background, and fewer faces of a few pixels.
_base_.train_dataloader.dataset.pipeline[0].update(
    focus_prob=0.75, face_sizes=(6, 128), min_side=3
)
train_dataloader = dict(sampler=dict(length=2240))
train_cfg = dict(max_epochs=13, val_interval=13)
