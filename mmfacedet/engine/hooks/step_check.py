"""Compares an accelerated training step with the plain one."""

import contextlib
from collections.abc import Callable, Iterator

import torch
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from mmfacedet.models import YOLOFaceDetector

# The relative error that is accepted in addition to the rounding noise.
_BASE_TOLERANCE = 0.01


class StepMismatchError(RuntimeError):
    """The accelerated step differs from the plain one beyond rounding."""


@contextlib.contextmanager
def preserve_buffers(module: nn.Module) -> Iterator[None]:
    """Restore running statistics, in place, when the block ends."""
    saved_buffers = [buffer.clone() for buffer in module.buffers()]
    try:
        yield
    finally:
        for buffer, saved in zip(module.buffers(), saved_buffers, strict=True):
            buffer.copy_(saved)


def get_differentiable_maps(outputs: tuple) -> list[Tensor]:
    """Flatten the head's lists of maps, keeping those with a gradient."""
    return [m for output in outputs for m in output if m.requires_grad]


class StepCheck:
    """Records the plain forward and backward pass on one batch.

    Every pass backpropagates the plain loss's gradient with respect to the
    head's maps, because label assignment is discontinuous. Parameters, their
    ``grad``, buffers and random generators are left unchanged.

    Args:
        detector: The model, in training mode, with a ``FaceHead``.
        optim_wrapper: Provides the autocast context.
        batch: ``inputs`` and ``data_samples`` from the data preprocessor.
        allow_rounding: The checked network uses other kernels. A deep network
            amplifies rounding errors, so the tolerances grow by twice the
            change that rounding-sized input noise causes in the plain pass.
    """

    def __init__(
        self,
        detector: YOLOFaceDetector,
        optim_wrapper: OptimWrapper,
        batch: dict,
        allow_rounding: bool,
    ) -> None:
        self.detector = detector
        self.optim_wrapper = optim_wrapper
        self.inputs = batch['inputs']
        self.output_gradients, dtype = self._differentiate_loss(batch)
        self.expected = self._run_step(detector, self.inputs)
        # CUDA convolutions round float32 to TF32, with float16's mantissa.
        epsilon = max(torch.finfo(dtype).eps, torch.finfo(torch.half).eps)
        noise = allow_rounding * epsilon * (torch.rand_like(self.inputs) - 0.5)
        errors = self._measure_errors(detector, self.inputs * (1 + noise))
        self.tolerances = {
            name: 2 * error + _BASE_TOLERANCE for name, error in errors.items()
        }

    def verify_network(self, network: Callable[[Tensor], tuple]) -> str:
        """Return a summary of the errors of ``network`` on the batch.

        Raises:
            StepMismatchError: An error is NaN or above its tolerance.
        """
        errors = self._measure_errors(network, self.inputs)
        summary = 'relative error of ' + ', '.join(
            f'{name} {error:.2g} (tolerance {self.tolerances[name]:.2g})'
            for name, error in errors.items()
        )
        if not all(errors[name] <= self.tolerances[name] for name in errors):
            raise StepMismatchError(summary)
        return summary

    def _differentiate_loss(
        self, batch: dict
    ) -> tuple[tuple[Tensor, ...], torch.dtype]:
        """Return the loss's gradients for the maps, and the maps' dtype."""
        with preserve_buffers(self.detector):
            with self.optim_wrapper.optim_context(self.detector):
                outputs = self.detector(self.inputs)
                losses = self.detector.bbox_head.loss_by_outputs(
                    outputs, batch['data_samples']
                )
            maps = get_differentiable_maps(outputs)
            loss, _ = self.detector.parse_losses(losses)
            # The zero term gives a gradient to maps that the loss omits.
            loss = loss + sum(0 * level.float().sum() for level in maps)
            return torch.autograd.grad(loss, maps), maps[0].dtype

    def _run_step(
        self, network: Callable[[Tensor], tuple], inputs: Tensor
    ) -> dict[str, Tensor]:
        parameters = [p for p in self.detector.parameters() if p.requires_grad]
        devices = [inputs.device] if inputs.is_cuda else []
        # Every pass starts from one generator state, for stochastic depth.
        with preserve_buffers(self.detector), torch.random.fork_rng(devices):
            torch.manual_seed(0)
            with self.optim_wrapper.optim_context(self.detector):
                maps = get_differentiable_maps(network(inputs))
            pairs = zip(maps, self.output_gradients, strict=True)
            loss = torch.stack([(m.float() * g).sum() for m, g in pairs]).sum()
            gradients = torch.autograd.grad(
                loss, parameters, allow_unused=True
            )
            return {
                # The mean is the head's bias, which would mask any error.
                'outputs': _concatenate(
                    [m.float() - m.float().mean(0) for m in maps]
                    if len(inputs) > 1
                    else maps
                ),
                'gradients': _concatenate(
                    [
                        torch.zeros_like(p) if grad is None else grad
                        for p, grad in zip(parameters, gradients, strict=True)
                    ]
                ),
            }

    def _measure_errors(
        self, network: Callable[[Tensor], tuple], inputs: Tensor
    ) -> dict[str, float]:
        actual = self._run_step(network, inputs)
        return {
            name: float(
                (actual[name] - expected).norm()
                / expected.norm().clamp(min=1e-12)
            )
            for name, expected in self.expected.items()
        }


def _concatenate(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().float().flatten() for tensor in tensors])
