"""Removes Python and kernel launch overhead from the training step."""

import importlib.util
from collections.abc import Callable
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.utils import digit_version
from mmyolo.registry import HOOKS
from torch import Tensor, nn

from mmfacedet.engine.hooks.step_check import (
    StepCheck,
    get_differentiable_maps,
    preserve_buffers,
)
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.models import YOLOFaceDetector
from mmfacedet.models.dense_heads.face_head import FaceHead

# Below this many input pixels in a run, compiling costs more than it saves.
COMPILE_PIXELS = 100_000 * 640 * 640


class _Network(nn.Module):
    """Maps input images to the head's raw outputs, at a static shape."""

    def __init__(self, detector: YOLOFaceDetector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, inputs: Tensor) -> tuple:
        return self.detector(inputs, mode='tensor')


@HOOKS.register_module()
class AccelerationHook(Hook):
    """Compiles the network, and replays it as a CUDA graph, in training.

    The accelerated step is first compared with the plain one. If it differs
    or raises, a warning gives the reason and training takes the plain path.
    It serves one image size; other sizes take the plain path too.

    Args:
        enabled: Set by ``--accelerate``. If False, the hook does nothing.
        compile: Use ``torch.compile``, which takes a minute or two to start.
            None selects it for long runs on an Ampere or later GPU with Triton
            and PyTorch 2.6.
        graphs: Use CUDA graphs, on one GPU without gradient accumulation.
    """

    def __init__(
        self,
        compile: bool | None = None,
        graphs: bool = True,
        enabled: bool = False,
    ) -> None:
        self.compile = compile
        self.graphs = graphs
        self.enabled = enabled

    def before_train(self, runner: FaceRunner) -> None:
        if not self.enabled or runner.iter == runner.max_iters:
            return
        try:
            self._accelerate_detector(runner)
        except Exception as error:  # Compilers raise many exception types.
            runner.logger.warning(
                'Training without acceleration. '
                f'{type(error).__name__}: {error}'
            )

    def after_train(self, runner: FaceRunner) -> None:
        if isinstance(runner.detector, YOLOFaceDetector):
            runner.detector.fast_network = None

    def _accelerate_detector(self, runner: FaceRunner) -> None:
        detector = runner.detector
        if not (
            isinstance(detector, YOLOFaceDetector)
            and isinstance(detector.bbox_head, FaceHead)
        ):
            raise NotImplementedError(
                'the model is not a YOLOFaceDetector with a face head.'
            )
        network = _Network(detector).train()
        batch = _load_batch(runner.train_dataloader, detector)
        inputs = batch['inputs']
        use_compile = self._should_compile(runner, inputs)
        use_graphs = (
            self.graphs
            and inputs.is_cuda
            and not runner.distributed
            # A replay overwrites the gradients of the previous one.
            and runner.optim_wrapper._accumulative_counts == 1
        )
        if not (use_compile or use_graphs):
            raise NotImplementedError(
                'CUDA graphs need a single GPU and accumulative_counts=1, and '
                'torch.compile a long run on an Ampere or later GPU.'
            )
        check = StepCheck(detector, runner.optim_wrapper, batch, use_compile)
        methods = []
        if use_compile:
            runner.logger.info('Compiling the network.')
            # fallback_random draws the plain path's random numbers.
            network.compile(dynamic=False, options={'fallback_random': True})
            methods.append('torch.compile')
        if use_graphs:
            # The loader has not started, so no other thread is calling CUDA.
            with runner.optim_wrapper.optim_context(detector):
                # A replay must read its input, not rely on this one's values.
                _capture_graphs(network, torch.rand_like(inputs))
            methods.append('CUDA graphs')
        summary = check.verify_network(network)
        runner.logger.info(
            f'Training with {" and ".join(methods)}. First step: {summary}.'
        )
        detector.fast_network = _wrap_static_shape(network, inputs.shape)

    def _should_compile(self, runner: FaceRunner, inputs: Tensor) -> bool:
        if self.compile is not None:
            return self.compile
        pixel_count = (runner.max_iters - runner.iter) * inputs[:, 0].numel()
        return (
            inputs.is_cuda
            and pixel_count >= COMPILE_PIXELS
            and digit_version(torch.__version__) >= digit_version('2.6')
            and torch.cuda.get_device_capability() >= (8, 0)
            and importlib.util.find_spec('triton') is not None
        )


def _load_batch(loader: Any, detector: YOLOFaceDetector) -> dict:
    """Return a preprocessed training batch, without starting the loader."""
    dataset = loader.dataset
    samples = [dataset[i % len(dataset)] for i in range(loader.batch_size)]
    batch = detector.data_preprocessor(loader.collate_fn(samples), True)
    batch['inputs'] = batch['inputs'].contiguous(
        memory_format=torch.channels_last
    )
    return batch


def _capture_graphs(network: nn.Module, inputs: Tensor) -> None:
    """Replace the network's forward and backward by graphs, in place."""
    autocast = torch.autocast(
        'cuda', enabled=torch.is_autocast_enabled(), cache_enabled=False
    )
    with preserve_buffers(network), autocast:
        # The first pass compiles and autotunes, which may synchronise.
        _run_forward_backward(network, inputs)
        # A capture that fails on a synchronisation leaves CUDA's generator
        # and allocator unusable, so raise before the capture begins.
        previous_mode = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode('error')
        try:
            _run_forward_backward(network, inputs)
        finally:
            torch.cuda.set_sync_debug_mode(previous_mode)
        # A loss's own parameters are not in the graph.
        torch.cuda.make_graphed_callables(
            network, (inputs,), allow_unused_input=True
        )


def _run_forward_backward(network: nn.Module, inputs: Tensor) -> None:
    maps = get_differentiable_maps(network(inputs))
    torch.autograd.grad(
        maps,
        [p for p in network.parameters() if p.requires_grad],
        [torch.zeros_like(level) for level in maps],
        allow_unused=True,
    )


def _wrap_static_shape(
    network: nn.Module, shape: torch.Size
) -> Callable[[Tensor], tuple | None]:
    """Wrap a network for one batch shape; it returns None for other images.

    An epoch's last, smaller batch is padded with repeated images, which affect
    only BatchNorm's statistics. A plain pass on it would double the memory.
    """

    def run_network(inputs: Tensor) -> tuple | None:
        image_count = len(inputs)
        if inputs.shape[1:] != shape[1:] or image_count > shape[0]:
            return None
        if image_count == shape[0]:
            return network(inputs)
        indices = torch.arange(shape[0], device=inputs.device) % image_count
        padded = inputs[indices].contiguous(memory_format=torch.channels_last)
        return tuple(
            [level[:image_count] for level in output]
            for output in network(padded)
        )

    return run_network
