"""FreezeHook and SelfDistillationHook, on one training step."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from mmyolo.registry import HOOKS, MODELS

from mmfacedet.engine import load_config
from mmfacedet.engine.hooks.freeze import FreezeHook
from mmfacedet.engine.hooks.self_distillation import (
    SelfDistillationHook,
    build_mosaic,
)
from mmfacedet.errors import InputError

FROZEN_MODULE = 'backbone.stages.0'


def build_runner(config='facedet_nano_finetune', distributed=False):
    cfg = load_config(config)
    return SimpleNamespace(
        cfg=cfg,
        detector=MODELS.build(cfg.model),
        distributed=distributed,
        logger=Mock(),
    )


def compute_losses(detector):
    torch.manual_seed(0)
    targets = torch.tensor([[0, 0, 8, 8, 40, 40] + [24.0] * 10])
    samples = dict(bboxes_labels=targets, img_metas=[{}] * 2)
    inputs = torch.rand(2, 3, 64, 96)
    return detector.train()(inputs=inputs, data_samples=samples, mode='loss')


def run_sgd_step(detector):
    """Return the names of the tensors that one step changes."""
    before = {k: v.clone() for k, v in detector.state_dict().items()}
    sum(compute_losses(detector).values()).backward()
    torch.optim.SGD(detector.parameters(), lr=0.01).step()
    after = detector.state_dict()
    return {name for name in before if not before[name].equal(after[name])}


@pytest.mark.parametrize('factor', [2, 3, 12])
def test_build_mosaic_fills_input_shape_with_uniform_tiles(factor):
    images = torch.arange(1.0, 5).view(4, 1, 1, 1).expand(4, 3, 64, 96)
    mosaic = build_mosaic(images, factor)
    assert mosaic.shape == (3, 64, 96)
    assert set(mosaic.unique().tolist()) <= {1, 2, 3, 4}
    assert len(mosaic[:, : 64 // factor, : 96 // factor].unique()) == 1


def test_build_mosaic_averages_pixels_and_mirrors_tiles():
    torch.manual_seed(0)
    images = torch.arange(8.0).expand(1, 3, 8, 8)
    tiles = build_mosaic(images, 4)[0].reshape(-1, 2).unique(dim=0)
    assert tiles.tolist() == [[1.5, 5.5], [5.5, 1.5]]


@pytest.mark.parametrize('distributed', [False, True])
def test_freeze_hook_keeps_statistics_and_named_modules(distributed):
    runner = build_runner(distributed=distributed)
    FreezeHook([FROZEN_MODULE]).before_train(runner)
    changed = run_sgd_step(runner.detector)
    assert 'backbone.stages.1.0.weight' in changed
    assert not [n for n in changed if FROZEN_MODULE in n or 'running_' in n]
    if distributed:
        assert all(p.grad is not None for p in runner.detector.parameters())


def test_freeze_hook_raises_on_unknown_module():
    with pytest.raises(InputError, match="no module 'stem'"):
        FreezeHook(['stem']).before_train(build_runner())


@pytest.mark.parametrize('source', [None, 'mmfacedet::facedet_nano.pth'])
def test_hooks_do_nothing_without_matching_weights(source):
    runner = build_runner('facedet_wide')
    runner.cfg.load_from = source
    for hook in FreezeHook([FROZEN_MODULE]), SelfDistillationHook():
        hook.before_train(runner)
    assert runner.logger.warning.call_count == (2 if source else 0)
    assert 'loss_distill_cls' not in compute_losses(runner.detector)
    changed = run_sgd_step(runner.detector)
    assert f'{FROZEN_MODULE}.0.weight' in changed
    assert f'{FROZEN_MODULE}.1.running_mean' in changed


@pytest.mark.parametrize('config', ['facedet_nano_finetune', 'facedet_wide'])
def test_distillation_loss_is_zero_until_model_departs_from_start(
    config, tmp_path
):
    runner = build_runner(config)
    detector = runner.detector
    runner.cfg.load_from = str(tmp_path / 'start.pth')
    torch.save(detector.state_dict(), runner.cfg.load_from)
    hook = SelfDistillationHook()
    FreezeHook().before_train(runner)
    hook.before_train(runner)
    losses = compute_losses(detector)
    assert abs(losses['loss_distill_cls'].item()) < 1e-3
    assert losses['loss_distill_geometry'].item() < 1e-3

    bias = detector.bbox_head.head_module.preds[0].bias
    bias.data -= 1
    losses = compute_losses(detector)
    distillation = losses['loss_distill_cls'] + losses['loss_distill_geometry']
    distillation.backward()
    assert (bias.grad < 0).all()
    hook.after_train(runner)
    assert 'loss_distill_cls' not in compute_losses(detector)


@pytest.mark.parametrize(
    'options',
    [dict(loss_weight=-1), dict(factors=[1.5]), dict(mosaic_count=7)],
)
def test_distillation_hook_raises_on_invalid_option(options):
    with pytest.raises(InputError, match=f'^{next(iter(options))} must'):
        SelfDistillationHook(**options)


def test_documented_option_disables_distillation():
    runner = build_runner()
    options = {'custom_hooks.4.loss_weight': 0}
    cfg = load_config('facedet_nano_finetune', options)
    HOOKS.build(cfg.custom_hooks[4]).before_train(runner)
    assert cfg.custom_hooks[4].type == 'SelfDistillationHook'
    assert 'loss_distill_cls' not in compute_losses(runner.detector)
