# GCSEM-YOLO, table 3, +A: WIoUv3 and the adaptive filter.
_base_ = 'gcsem_wiou.py'

model = dict(train_cfg=dict(assigner=dict(percentile=95)))
