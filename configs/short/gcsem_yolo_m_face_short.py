_base_ = ['../gcsem_yolo_m_face.py', '../_base_/short.py']
_base_.merge(_base_.pop('short'))
