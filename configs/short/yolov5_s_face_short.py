_base_ = ['../yolov5_s_face.py', '../_base_/short.py']
_base_.merge(_base_.pop('short'))

# Objectness is a mean over the priors, and a crop has fewer of them.
model = dict(bbox_head=dict(loss_obj=dict(loss_weight=0.35)))
