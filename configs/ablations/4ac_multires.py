# 4AC-YOLOv5, Table 2: only C3MultiRes, in all eight C3s.
_base_ = '4ac_baseline.py'

model = dict(
    backbone=dict(type='YOLOv5MultiResDarknet'),
    neck=dict(type='MultiResPAFPN'),
)
