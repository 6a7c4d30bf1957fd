_base_ = ['../gcsem_yolo_n_face.py', '../_base_/mixture.py']
_base_.merge(_base_.pop('mixture'))
