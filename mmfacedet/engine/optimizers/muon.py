"""Muon (Jordan et al., 2024) for convolutions, with AdamW for the rest."""

import functools
from collections import defaultdict
from typing import Any

import torch
from mmengine.dist import get_dist_info
from mmyolo.registry import OPTIMIZERS
from torch import Tensor

# The Newton-Schulz iteration's polynomial and length.
_A, _B, _C, _ROUNDS = 3.4445, -4.7750, 2.0315, 5
# Above this ratio of columns to rows, iterating on X Xᵀ takes fewer FLOPs.
_GRAM_MIN_ASPECT = 1.5
_MOMENTUM = 0.95
# The root mean square of a usual AdamW step (Liu et al., 2025).
_STEP_SIZE = 0.2


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move the singular values of (n, rows, columns) matrices to about 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    if x.is_cuda and torch.cuda.get_device_capability(x.device) >= (8, 0):
        x = x.bfloat16()
    # A GPU's reduced precision is too coarse for the iteration on X Xᵀ.
    if not x.is_cuda and x.shape[2] > _GRAM_MIN_ASPECT * x.shape[1]:
        return _compute_left_factor(x @ x.mT) @ x
    for _ in range(_ROUNDS):
        x = torch.baddbmm(x, _evaluate_polynomial(x @ x.mT), x, beta=_A)
    return x.to(matrices.dtype)


def orthogonalise_batches(batches: list[Tensor]) -> list[Tensor]:
    """Orthogonalise (n, rows, columns) batches that are equal on all ranks.

    On a CPU, this can be a quarter of a small step, so the ranks take the
    matrices in turn and exchange the results.
    """
    rank, world_size = get_dist_info()
    if world_size == 1 or any(batch.is_cuda for batch in batches):
        return [orthogonalise(batch) for batch in batches]
    results = [batch.new_zeros(batch.shape) for batch in batches]
    requests, offset = [], 0
    for batch, result in zip(batches, results, strict=True):
        shard = slice((rank - offset) % world_size, None, world_size)
        result[shard] = orthogonalise(batch[shard])
        requests.append(torch.distributed.all_reduce(result, async_op=True))
        offset += len(batch)
    for request in requests:
        request.wait()
    return results


def _evaluate_polynomial(gram: Tensor) -> Tensor:
    """Return b G + c G² for (n, rows, rows) matrices G."""
    return torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C)


def _compute_left_factor(gram: Tensor) -> Tensor:
    """Return the product of all rounds' factors, from (n, rows, rows) X Xᵀ.

    A round multiplies X by the symmetric F = a I + b G + c G², so the next G
    is F G F, and no round needs X itself.
    """
    factors: list[Tensor] = []
    for _ in range(_ROUNDS):
        if factors:
            gram = factors[-1] @ gram @ factors[-1]
        factors.append(_evaluate_polynomial(gram))
        factors[-1].diagonal(dim1=1, dim2=2).add_(_A)
    return functools.reduce(torch.matmul, reversed(factors))


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Steps each wide kernel along its orthogonalised Nesterov momentum.

    A kernel is wide if it has at least 16 outputs and 16 weights for each,
    and is not depthwise. Its steps are scaled to AdamW's size, so that one
    rate and one decay serve all. PyTorch's own Muon takes no convolutions.
    Kernels of one shape are orthogonalised as a batch, and ``lr`` may be a
    tensor, so a step can be captured in a CUDA graph.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        hidden_grads = []
        for group in self.param_groups:
            kernels_by_shape = defaultdict(list)
            for weight in group['params']:
                if weight.grad is not None and _is_wide(weight):
                    kernels_by_shape[weight.shape].append(weight)
                    hidden_grads.append((weight, weight.grad))
            kernel_lists = list(kernels_by_shape.values())
            directions = orthogonalise_batches(
                [self._update_momentum(kernels) for kernels in kernel_lists]
            )
            for kernels, batch in zip(kernel_lists, directions, strict=True):
                _update_kernels(
                    kernels, batch, group['lr'], group['weight_decay']
                )
        for weight, _ in hidden_grads:
            weight.grad = None  # AdamW skips a weight without a gradient.
        loss = super().step(closure)
        for weight, grad in hidden_grads:
            weight.grad = grad
        return loss

    def _update_momentum(self, kernels: list[Any]) -> Tensor:
        """Return (kernels, outputs, weights for each) Nesterov momenta."""
        for kernel in kernels:
            if not self.state[kernel]:
                # AdamW expects a step count in each state that it loads.
                self.state[kernel].update(
                    step=torch.zeros(()), mean=torch.zeros_like(kernel)
                )
        grads = [kernel.grad for kernel in kernels]
        means = [self.state[kernel]['mean'] for kernel in kernels]
        torch._foreach_lerp_(means, grads, 1 - _MOMENTUM)
        nesterov = torch.stack(torch._foreach_lerp(grads, means, _MOMENTUM))
        return nesterov.flatten(2)


def _update_kernels(
    kernels: list[Any],
    directions: Tensor,
    lr: float | Tensor,
    weight_decay: float,
) -> None:
    """Step along (kernels, outputs, weights for each) ``directions``."""
    weights = torch.stack(kernels)
    step_size = _STEP_SIZE * max(directions.shape[1:]) ** 0.5
    steps = directions.reshape_as(weights) * step_size
    steps.add_(weights, alpha=weight_decay).mul_(lr)
    torch._foreach_sub_(kernels, steps.unbind())


def _is_wide(weight: Tensor) -> bool:
    return (
        weight.dim() > 1
        and weight.shape[1] > 1
        and min(len(weight), weight[0].numel()) >= 16
    )
