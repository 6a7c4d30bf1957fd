"""The recipes, and the ablation rows that differ in one setting."""

import functools
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from mmcv.transforms import Compose
from mmyolo.registry import HOOKS, MODELS, TRANSFORMS
from torch.utils.data import DataLoader, Dataset

from mmfacedet.checkpoint.loading import select_weights
from mmfacedet.datasets.transforms.mosaic import FaceMosaic
from mmfacedet.engine import FaceRunner, FinalEpochsHook, load_config
from tests.commands import load_small_config

load_cached = functools.cache(load_config)


def list_differences(first, second, path=''):
    if isinstance(first, list) and len(first) == len(second):
        first, second = dict(enumerate(first)), dict(enumerate(second))
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return [] if first == second else [path]
    return [
        difference
        for key in {**first, **second}.keys() - {'work_dir'}
        for difference in list_differences(
            first.get(key), second.get(key), f'{path}.{key}'
        )
    ]


@pytest.mark.parametrize(
    ('first', 'second', 'setting'),
    [
        ('adyolov5_neck_head', 'adyolov5_face', '.loss_bbox.losses.'),
        ('adyolov5_face', 'adyolov5_nwd_4', '.nwd.constant'),
        ('adyolov5_face', 'adyolov5_injection_1', '.global_start_weight'),
        ('yolov8_n_face', 'gcsem_baseline', '.assigner.rescue'),
        ('gcsem_baseline', 'gcsem_wiou', '.loss_bbox.'),
        ('gcsem_wiou', 'gcsem_a', '.assigner.percentile'),
        ('4ac_yolov5_face', '4ac_euclidean_anchors', '.base_sizes.'),
        ('4ac_yolov5_face', '4ac_min_side_4', '.pipeline.0.min_side'),
    ],
)
def test_short_ablation_rows_differ_in_one_setting(first, second, setting):
    differences = list_differences(
        *(load_cached(name, short=True).to_dict() for name in (first, second))
    )
    assert differences
    assert all(setting in path for path in differences), differences


@pytest.mark.parametrize('name', ['adyolov5_face', 'yolov8_n_face'])
def test_short_argument_equals_short_config(name):
    actual = load_cached(name, short=True).to_dict()
    assert (
        list_differences(actual, load_config(f'{name}_short').to_dict()) == []
    )


def test_runner_scales_weight_decay_with_batch_size(
    toy_root, tmp_path, fast_runner
):
    cfg = load_small_config('yolov8_n_face', toy_root, tmp_path)
    runner = FaceRunner.from_cfg(cfg)
    groups = runner.build_optim_wrapper(
        cfg.optim_wrapper
    ).optimizer.param_groups
    assert [g['weight_decay'] for g in groups] == [5e-4 * 8 / 64, 0, 0]


class MosaicSettings(Dataset):
    def __init__(self):
        self.pipeline = Compose([FaceMosaic(256, mosaic_prob=1.0)])

    def __len__(self):
        return 1

    def __getitem__(self, index):
        [mosaic] = self.pipeline.transforms
        return mosaic.size, mosaic.long_side, mosaic.mosaic_prob


@pytest.mark.parametrize(
    ('max_epochs', 'epochs', 'first_final_epoch'),
    [(300, [289, 290, 291], 290), (300, [295], 290), (10, [7, 8], 8)],
)
def test_final_epochs_hook_reaches_persistent_workers(
    max_epochs, epochs, first_final_epoch
):
    loader = DataLoader(
        MosaicSettings(), None, num_workers=1, persistent_workers=True
    )
    runner = SimpleNamespace(
        max_epochs=max_epochs, train_dataloader=loader, logger=mock.Mock()
    )
    hook = FinalEpochsHook(10, mosaic_prob=0.0, size_factor=1.5)
    for epoch in epochs:
        runner.epoch = epoch
        hook.before_train_epoch(runner)
        is_final = epoch >= first_final_epoch
        assert list(loader) == [[384, 256, 0] if is_final else [256, 256, 1]]


def test_final_epochs_hook_enlarges_tile_mosaic():
    cfg = load_config('gcsem_yolo_n_face_cpu')
    mosaic = TRANSFORMS.build(cfg.train_dataloader.dataset.pipeline[0])
    runner = mock.Mock(max_epochs=20)
    runner.train_dataloader.dataset.pipeline = Compose([mosaic])
    hook = HOOKS.build(cfg.default_hooks.final_epochs)
    sizes = []
    for runner.epoch in 17, 18, 19:
        hook.before_train_epoch(runner)
        sizes.append(mosaic.planner.size)
    assert sizes == [256, 384, 384]


def test_xdface_config_trains_on_widerface_and_tests_on_xdface():
    cfg = load_config('adyolov5_xdface')
    assert cfg.train_dataloader.dataset.type == 'WiderFaceDataset'
    assert cfg.val_dataloader.dataset.type == 'WiderFaceDataset'
    assert cfg.test_dataloader.dataset.data_root == 'data/xdface'


@pytest.mark.parametrize(
    ('name', 'skipped_part'),
    [('adyolov5_face', None), ('4ac_yolov5_face', '.blocks.')],
)
def test_coco_weights_fit_backbone(name, skipped_part):
    coco = 'mmyolo::yolov5/yolov5_s-v61_syncbn_fast_8xb16-300e_coco.py'
    with torch.device('meta'):
        source, model = (
            MODELS.build(load_cached(n).model) for n in (coco, name)
        )
    loaded = select_weights(model, source.state_dict(), 'coco', strict=False)
    skipped = model.backbone.state_dict(prefix='backbone.').keys() - loaded
    assert bool(skipped) == bool(skipped_part)
    assert all(skipped_part in key for key in skipped)
