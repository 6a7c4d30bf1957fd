# 4AC-YOLOv5 trained on FDDB, as in the paper's figure 5b. The paper states no
# split, so this trains on nine folds and tests on the tenth.
_base_ = '4ac_yolov5_face.py'

_data = dict(
    _delete_=True,
    type='FDDBDataset',
    data_root='data/fddb',
    held_out_folds=[10],
)
train_dataloader = dict(
    dataset=dict(
        _data, cache_gb=48, pipeline=_base_.train_dataloader.dataset.pipeline
    )
)
test_dataloader = dict(
    dataset=dict(
        _data, test_mode=True, pipeline=_base_.test_dataloader.dataset.pipeline
    )
)
del _data
test_evaluator = dict(_delete_=True, type='FDDBMetric', data_root='data/fddb')

# Validation would select a checkpoint on the test fold.
val_cfg = val_dataloader = val_evaluator = None
