_base_ = ['../yolov8_l_face.py', '../_base_/short.py']
_base_.merge(_base_.pop('short'))
