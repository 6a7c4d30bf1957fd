"""One detector's training step, split around its loss."""

from collections.abc import Callable

import torch
from mmengine.config import Config
from mmyolo.registry import MODELS, OPTIMIZERS
from torch import Tensor

from mmfacedet.errors import InputError
from mmfacedet.models.dense_heads.face_head import FaceHead

# A head's outputs, each a list with one map for each level.
HeadOutputs = tuple[list[Tensor], ...]
_CAPTURE_WARMUP_STEPS = 2


class GraphedModel:
    """A detector and its optimiser, run as two CUDA graphs.

    The loss has data-dependent shapes, so it runs between the graphs: the
    forward pass, and the backward pass with the optimiser's step. On a CPU
    the same functions run directly, in float32.

    Args:
        cfg: Gives ``model`` and ``optim_wrapper.optimizer``, which must be
            ``MuonAdamW`` or ``AdamW``.
        input_shape: The (batch, 3, h, w) of every batch.
        device: Where to train.
        use_compile: Apply ``torch.compile`` to the network.
    """

    def __init__(
        self,
        cfg: Config,
        input_shape: tuple[int, int, int, int],
        device: torch.device,
        use_compile: bool,
    ) -> None:
        detector = MODELS.build(cfg.model)
        if not isinstance(detector.bbox_head, FaceHead):
            raise InputError(
                f'{cfg.filename}: model.bbox_head.type must be FaceAnchorHead '
                'or FaceAnchorFreeHead for resident training'
            )
        detector.init_weights()
        self.detector = detector.to(device).train()
        self._inputs = torch.rand(input_shape, device=device).to(
            torch.bfloat16 if device.type == 'cuda' else torch.float32,
            memory_format=torch.channels_last,
        )
        self._peak_lr = cfg.optim_wrapper.optimizer.lr
        self._lr = torch.zeros((), device=device)
        self._optimizer = self._build_optimizer(cfg)
        self._network: Callable = detector._forward
        if use_compile:
            self._network = torch.compile(self._network, dynamic=False)
        self._outputs: HeadOutputs = ()
        self._output_grads: list[Tensor] = []
        self._forward: Callable[[], None] = self._run_forward
        self.run_update: Callable[[], None] = self._run_update
        if device.type == 'cuda':
            self._capture_graphs()

    def run_forward(self, inputs: Tensor) -> None:
        """Queue the forward pass of a normalised (batch, 3, h, w) batch."""
        self._inputs.copy_(inputs)
        self._forward()

    def detach_outputs(self) -> HeadOutputs:
        """Return the last forward pass's maps as leaves for the loss."""
        return tuple(
            [m.detach().requires_grad_(m.requires_grad) for m in output]
            for output in self._outputs
        )

    def prepare_update(
        self, loss: Tensor, outputs: HeadOutputs, lr_factor: float
    ) -> None:
        """Store the rate and the gradients that ``run_update`` will apply."""
        grads = torch.autograd.grad(
            loss, _select_differentiable(outputs), materialize_grads=True
        )
        # A graph cannot skip a step, so an overflow must not reach it.
        grads = tuple(grad.nan_to_num(0, 0, 0) for grad in grads)
        torch._foreach_copy_(self._output_grads, grads)
        self._lr.fill_(self._peak_lr * lr_factor)

    def _build_optimizer(self, cfg: Config) -> torch.optim.Optimizer:
        settings = dict(cfg.optim_wrapper.optimizer)
        if settings['type'] not in ('MuonAdamW', 'AdamW'):
            raise InputError(
                f'{cfg.filename}: optim_wrapper.optimizer.type must be '
                f'MuonAdamW or AdamW, not {settings["type"]}'
            )
        parameters = [p for p in self.detector.parameters() if p.requires_grad]
        groups = [
            dict(params=[p for p in parameters if p.dim() > 1]),
            dict(
                params=[p for p in parameters if p.dim() < 2], weight_decay=0
            ),
        ]
        is_cuda = self._inputs.is_cuda
        settings.update(lr=self._lr, fused=is_cuda, capturable=is_cuda)
        return OPTIMIZERS.get(settings.pop('type'))(groups, **settings)

    def _run_forward(self) -> None:
        with torch.autocast(
            self._inputs.device.type,
            torch.bfloat16,
            enabled=self._inputs.is_cuda,
            cache_enabled=False,
        ):
            self._outputs = self._network(self._inputs)
        if not self._output_grads:
            maps = _select_differentiable(self._outputs)
            self._output_grads = list(map(torch.zeros_like, maps))

    def _run_update(self) -> None:
        self._optimizer.zero_grad()
        maps = _select_differentiable(self._outputs)
        torch.autograd.backward(maps, self._output_grads)
        self._optimizer.step()

    def _capture_graphs(self) -> None:
        """Warm up at a learning rate of 0, capture, and reset the state."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_CAPTURE_WARMUP_STEPS):
                self._run_forward()
                self._run_update()
        self._outputs = ()
        self._optimizer.zero_grad()
        forward, update = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(forward, stream=stream):
            self._run_forward()
        with torch.cuda.graph(update, forward.pool(), stream):
            self._run_update()
        self._forward, self.run_update = forward.replay, update.replay
        for state in self._optimizer.state.values():
            for tensor in state.values():
                tensor.zero_()


def _select_differentiable(outputs: HeadOutputs) -> list[Tensor]:
    return [m for output in outputs for m in output if m.requires_grad]
