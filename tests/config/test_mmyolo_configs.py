"""MMYOLO's own detectors, on face data."""

import pytest
import torch
from mmyolo.registry import MODELS

from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.config.tree import iterate_dicts
from mmfacedet.engine import load_config
from mmfacedet.errors import InputError
from mmfacedet.models import fold
from tests.commands import run_command

pytestmark = pytest.mark.usefixtures('fast_runner')
YOLOV5 = 'mmyolo::yolov5/yolov5_n-v61_syncbn_fast_8xb16-300e_coco.py'
YOLOV6 = 'mmyolo::yolov6/yolov6_n_syncbn_fast_8xb32-400e_coco.py'
YOLOV8 = 'mmyolo::yolov8/yolov8_n_syncbn_fast_8xb16-500e_coco.py'
RTMDET = 'mmyolo::rtmdet/rtmdet_tiny_syncbn_fast_8xb32-300e_coco.py'


def write_config(directory, base, text='', name='mine.py'):
    path = directory / name
    path.write_text(f'_base_ = {base!r}\n{text}\n', 'utf-8')
    return path


def train_one_step(config, data_root, work_dir, *options):
    return run_command(
        *('train', config, '--data-root', data_root, '--work-dir', work_dir),
        '--cfg-options',
        'train_cfg.max_epochs=1',
        'model.backbone.init_cfg=None',  # RTMDet would download weights.
        'train_dataloader.batch_size=1',
        'train_dataloader.dataset.indices=1',
        'train_dataloader.num_workers=0',
        'val_dataloader.num_workers=0',
        'val_dataloader.dataset.indices=1',
        'val_dataloader.dataset.pipeline.1.long_side=64',
        *options,
    )


@pytest.mark.parametrize('config', [YOLOV5, YOLOV6, YOLOV8, RTMDET])
def test_train_runs_mmyolo_detector_on_faces(config, toy_root, tmp_path):
    report = train_one_step(config, toy_root, tmp_path)
    assert report['best'].endswith('best_widerface_hard_epoch_1.pth')
    checkpoint = read_checkpoint(report['last'])
    assert checkpoint['meta']['iter'] == 1

    [saved_config] = tmp_path.glob('*.py')
    model = MODELS.build(load_config(saved_config).model).eval()
    assert model.bbox_head.num_classes == 1
    assert model.test_cfg.max_per_img is None
    model.load_state_dict(checkpoint['state_dict'])
    # Testing folds the model, and RTMDet's levels share their convolutions.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.uniform_(0.5, 1.5)
            module.bias.data.uniform_(-0.5, 0.5)
    inputs = torch.rand(1, 3, 64, 64)
    expected = model(inputs)
    torch.testing.assert_close(
        fold(model)(inputs), expected, rtol=0, atol=1e-3
    )


@pytest.mark.parametrize('base', [YOLOV8, RTMDET])
def test_train_applies_short_recipe_to_mmyolo_config(base, toy_root, tmp_path):
    write_config(tmp_path, base)
    bases = ['mine.py', 'mmfacedet::_base_/short.py']
    text = "_base_.merge(_base_.pop('short'))"
    config = write_config(tmp_path, bases, text, 'short.py')
    report = train_one_step(config, toy_root, tmp_path / 'run')
    [group, *_] = read_checkpoint(report['last'])['optimizer']['param_groups']
    assert group['initial_lr'] == 0.004
    cfg = load_config(config)
    assert cfg.default_hooks.param_scheduler.type == 'FaceScheduleHook'
    assert [hook.type for hook in cfg.custom_hooks] == ['EMAHook']


def test_train_runs_face_parts_in_mmyolo_config(toy_root, tmp_path):
    text = """
model = dict(
    neck=dict(type='AFPN'),
    bbox_head=dict(
        type='FaceAnchorFreeHead',
        loss_bbox=dict(_delete_=True, type='NWDLoss', loss_weight=7.5),
    ),
    test_cfg=dict(score_thr=0.3),
)
optim_wrapper = dict(optimizer=dict(lr=0.02))
"""
    config = write_config(tmp_path, YOLOV8, text)
    report = train_one_step(config, toy_root, tmp_path / 'run')
    assert read_checkpoint(report['last'])['meta']['iter'] == 1
    saved = load_config(tmp_path / 'run/mine.py')
    assert saved.optim_wrapper.optimizer.lr == 0.02
    assert saved.model.test_cfg.score_thr == 0.3


def test_load_config_keeps_users_dataset_in_mmyolo_config(tmp_path):
    text = '\n'.join(
        f"{split}_dataloader = dict(dataset=dict(data_root='mine'))"
        for split in ('train', 'val', 'test')
    )
    cfg = load_config(write_config(tmp_path, YOLOV8, text))
    dataset = cfg.train_dataloader.dataset
    assert (dataset.type, dataset.data_root) == ('YOLOv5CocoDataset', 'mine')
    assert cfg.train_dataloader.collate_fn == dict(type='yolov5_collate')
    types = {
        node.get('type') for node in iterate_dicts([dataset, cfg.custom_hooks])
    }
    assert 'mmdet.Albu' not in types


def test_load_config_rejects_unused_variable_in_mmyolo_child(tmp_path):
    with pytest.raises(InputError, match='base_lr has no effect'):
        load_config(write_config(tmp_path, YOLOV8, 'base_lr = 0.5'))
