# GCSEM-YOLO, table 3, +A+B+C: the whole model.
_base_ = '../gcsem_yolo_n_face.py'
