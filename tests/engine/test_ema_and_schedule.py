from types import SimpleNamespace

import pytest
import torch
from mmyolo.models.layers import ExpMomentumEMA
from torch import nn

from mmfacedet.engine import FaceEMA, FaceScheduleHook


def test_the_average_is_mmyolos_but_copies_other_state(device):
    model = nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2))
    model.register_buffer('running_mean', torch.zeros(()))
    model.to(device)
    actual = FaceEMA(model, momentum=0.1, gamma=2)
    stock = ExpMomentumEMA(model, momentum=0.1, gamma=2, update_buffers=True)
    for _ in range(5):
        for tensor in model.state_dict().values():
            tensor += 1
        actual.update_parameters(model)
        stock.update_parameters(model)
    expected = stock.state_dict()
    assert expected['module.running_mean'] < 5
    expected['module.running_mean'].fill_(5)
    expected['module.1.num_batches_tracked'].fill_(5)
    torch.testing.assert_close(actual.state_dict(), expected)


@pytest.mark.parametrize(
    ('step', 'weight_lr', 'bias_lr', 'momentum'),
    [
        (0, 0, 0.1, 0.8),
        # The warm-up is cut to a fifth of this short run.
        (10, 0.00455, 0.05455, 0.85),
        (20, 0.0082, 0.0082, 0.9),
        (100, 0.001, 0.001, 0.9),
    ],
)
def test_the_schedule_follows_the_run(step, weight_lr, bias_lr, momentum):
    groups = [{'params': [torch.zeros(1)]} for _ in range(3)]
    optimizer = torch.optim.SGD(groups, lr=0.01, momentum=0.9)
    runner = SimpleNamespace(
        optim_wrapper=SimpleNamespace(optimizer=optimizer),
        train_dataloader=range(10),
        max_iters=100,
        iter=step,
    )
    hook = FaceScheduleHook('linear', lr_factor=0.1)
    hook.before_train(runner)
    hook.before_train_iter(runner, 0)
    weights, _, biases = optimizer.param_groups
    assert (weights['lr'], biases['lr'], weights['momentum']) == pytest.approx(
        (weight_lr, bias_lr, momentum)
    )
