_base_ = ['../gcsem_yolo_n_face.py', '../_base_/mixture_cpu.py']
_base_.merge(_base_.pop('mixture'))
