import functools

import pytest
import torch
from mmengine.optim.optimizer import amp_optimizer_wrapper
from mmengine.registry import init_default_scope
from torch import nn

from mmfacedet.engine import FaceRunner
from mmfacedet.engine.optimizers.precision import enable_amp
from mmfacedet.engine.train import train
from tests.commands import load_small_config


def build_optim_wrapper(wrapper_type, optimizer_cfg, device):
    """Return a seeded convolution and the runner's wrapper for it."""
    init_default_scope('mmyolo')
    torch.manual_seed(0)
    runner = FaceRunner.__new__(FaceRunner)
    runner.model = nn.Conv2d(16, 16, 1).to(device)
    optimizer = dict(optimizer_cfg, lr=0.01)
    cfg = dict(type=wrapper_type, optimizer=optimizer)
    return runner.model, runner.build_optim_wrapper(cfg)


@pytest.mark.parametrize(
    'optimizer_cfg',
    [
        dict(type='SGD', momentum=0.9),
        dict(type='SGD', momentum=0.9, fused=True),
        dict(type='AdamW'),
        dict(type='MuonAdamW'),
    ],
    ids=['SGD', 'fused-SGD', 'AdamW', 'MuonAdamW'],
)
def test_grad_scaler_skips_overflow_and_unscales_next_steps(
    optimizer_cfg, device, monkeypatch
):
    if device == 'cpu':
        module = amp_optimizer_wrapper
        scaler_type = functools.partial(torch.amp.GradScaler, 'cpu')
        monkeypatch.setattr(module, 'is_cuda_available', lambda: True)
        monkeypatch.setattr(module, 'GradScaler', scaler_type)
    expected, plain = build_optim_wrapper(
        'OptimWrapper', optimizer_cfg, device
    )
    actual, scaled = build_optim_wrapper(
        'AmpOptimWrapper', optimizer_cfg, device
    )
    inputs = torch.randn(4, 16, 8, 8, device=device)

    scaled.update_params(actual(inputs).sum() * 1e38)
    torch.testing.assert_close(actual.state_dict(), expected.state_dict())
    # A fused optimiser would now hold uninitialised momentum.
    assert not any(scaled.optimizer.state.values())

    for _ in range(2):
        plain.update_params(expected(inputs).square().mean())
        scaled.update_params(actual(inputs).square().mean())
    torch.testing.assert_close(
        actual.state_dict(), expected.state_dict(), rtol=0, atol=1e-4
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs CUDA')
@pytest.mark.parametrize(
    'name, options',
    [
        ('adyolov5_face', {}),
        ('gcsem_yolo_n_face', {}),
        ('demo_face', {'optim_wrapper.optimizer.type': 'MuonAdamW'}),
    ],
)
def test_cuda_amp_trains_and_resumes_in_float16_before_ampere(
    name, options, toy_root, tmp_path, monkeypatch
):
    def run_training(max_epochs):
        settings = options | {
            'train_cfg.max_epochs': max_epochs,
            'train_dataloader.batch_size': 2,
        }
        cfg = load_small_config(name, toy_root, tmp_path, settings)
        with monkeypatch.context() as patch:
            patch.setattr(torch.cuda, 'get_device_capability', lambda: (7, 5))
            enable_amp(cfg)
        return train(cfg, resume=True)

    run_training(2)
    runner = run_training(3)
    # The initial scale of 65,536 overflows, and later steps are taken.
    assert 0 < runner.optim_wrapper.loss_scaler.get_scale() < 65536
    assert any(runner.optim_wrapper.optimizer.state.values())
    assert all(t.isfinite().all() for t in runner.model.state_dict().values())
