import copy

import pytest
import torch
from torch import nn

from mmfacedet.engine.optimizers.muon import MuonAdamW, orthogonalise
from tests.process_group import run_on_two_ranks


def test_directions_stay_and_all_come_near_one():
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(40, 16), False)
    evened = orthogonalise(left * torch.logspace(0, -1.5, 16) @ right[None])[0]
    values = left.T @ evened @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)
    assert 0.65 < values.diag().min() < values.diag().max() < 1.25


@pytest.mark.parametrize('shape', [(64, 64), (64, 576), (256, 32)])
@pytest.mark.parametrize('rank', [0, 1, 8, 32])
def test_orthogonalise_applies_the_polynomial_to_singular_values(shape, rank):
    torch.manual_seed(0)
    scales = torch.logspace(0, -3, rank)
    matrix = torch.randn(shape[0], rank) * scales @ torch.randn(rank, shape[1])
    left, values, right = torch.linalg.svd(matrix.double(), False)
    values = values / (values.norm() + 1e-7)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    error = orthogonalise(matrix[None])[0] - left * values @ right
    assert torch.linalg.matrix_norm(error, 2) < 0.02


def step(model, optimizer):
    torch.manual_seed(1)
    optimizer.zero_grad()
    device = model[0].weight.device
    model(torch.randn(4, 16, 8, 8).to(device)).square().sum().backward()
    optimizer.step()


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(16, 16, 5, groups=16), nn.Conv2d(16, 32, 3)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def test_only_wide_kernels_depart_from_adamw():
    actual, plain = network(), network()
    step(actual, MuonAdamW(actual.parameters(), 0.01, weight_decay=0.5))
    step(plain, torch.optim.AdamW(plain.parameters(), 0.01, weight_decay=0.5))
    for name in '0.weight', '0.bias', '1.bias':
        assert torch.equal(actual.state_dict()[name], plain.state_dict()[name])
    direction = orthogonalise(actual[1].weight.grad.flatten(1)[None])[0]
    expected = 0.995 * network()[1].weight.flatten(1) - 0.01 * 2.4 * direction
    torch.testing.assert_close(actual[1].weight.flatten(1), expected)


def test_its_state_resumes(device):
    model = network().to(device)
    optimizer = MuonAdamW(model.parameters())
    step(model, optimizer)
    twin = copy.deepcopy(model)
    resumed = MuonAdamW(twin.parameters())
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(model, optimizer)
    step(twin, resumed)
    torch.testing.assert_close(twin.state_dict(), model.state_dict())


def train_kernels():
    """Take two steps on batches of three, one and two equal-shaped kernels."""
    torch.manual_seed(0)
    shapes = [(16, 8, 3, 3)] * 3 + [(48, 16, 1, 1)] + [(16, 16, 1, 1)] * 2
    kernels = [torch.randn(shape, requires_grad=True) for shape in shapes]
    optimizer = MuonAdamW(kernels, lr=0.1, weight_decay=0.1)
    for _ in range(2):
        for kernel in kernels:
            kernel.grad = torch.randn_like(kernel)
        optimizer.step()
    return [kernel.detach() for kernel in kernels]


@pytest.mark.filterwarnings('ignore:.*fork')
def test_two_ranks_step_as_one_process():
    first, second = run_on_two_ranks(lambda rank: train_kernels())
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, train_kernels())
