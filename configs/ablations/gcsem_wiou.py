# The first half of GCSEM-YOLO's A: WIoUv3 without the adaptive filter.
_base_ = 'gcsem_baseline.py'

model = dict(
    bbox_head=dict(
        loss_bbox=dict(_delete_=True, type='WIoUv3Loss', loss_weight=7.5)
    )
)
