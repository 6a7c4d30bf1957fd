_base_ = ['../adyolov5_face.py', '../_base_/mixture.py']
_base_.merge(_base_.pop('mixture'))
