"""Trains several detectors on the same views, one step of each in turn."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from torch import Tensor

from mmfacedet.checkpoint.saving import save_weights
from mmfacedet.engine.resident.atlas import render_views
from mmfacedet.engine.resident.batches import BatchPlan
from mmfacedet.engine.resident.graphed_model import GraphedModel, HeadOutputs
from mmfacedet.errors import InputError
from mmfacedet.models.losses.distillation_loss import (
    compute_distillation_losses,
)


class ResidentTrainer:
    """Renders each batch once and steps every model on it.

    Networks queue on the default stream and losses on a second one. While the
    host waits on one model's assigner, the GPU runs the next model's network.

    Args:
        configs: Each model's config by name. The first one's batch size, view
            size and colour augmentation apply to all.
        device: A CUDA device, or the CPU for tests.
        use_compile: Apply ``torch.compile`` to networks and renderer.
        distillation_weight: Above 0, the later models also learn the first
            one's current outputs. All need a ``FaceDirectHeadModule``.

    Attributes:
        losses: Each model's latest loss terms, summed over the batch.
    """

    def __init__(
        self,
        configs: Mapping[str, Config],
        device: torch.device,
        use_compile: bool = False,
        distillation_weight: float = 0,
    ) -> None:
        if distillation_weight:
            _validate_distillation(configs)
        loader = next(iter(configs.values())).train_dataloader
        size = loader.dataset.pipeline[0].size
        input_shape = loader.batch_size, 3, size, size
        self._device, self._batch_size = device, loader.batch_size
        self._configs = configs
        self.models = {
            name: GraphedModel(cfg, input_shape, device, use_compile)
            for name, cfg in configs.items()
        }
        self.losses: dict[str, dict[str, Tensor]] = {}
        self.step_count = 0
        self._distillation_weight = distillation_weight
        self._render = torch.compile(
            render_views, dynamic=False, disable=not use_compile
        )
        # torch.cpu has the same stream interface, without effect.
        self._streams = torch.cuda if device.type == 'cuda' else torch.cpu
        self._loss_stream = self._streams.Stream(priority=-1)
        self._forward_events = {
            name: self._streams.Event() for name in configs
        }
        self._pending_batch: BatchPlan | None = None

    def run_step(
        self, atlas: Tensor, batch: BatchPlan, lr_factor: float
    ) -> None:
        """Update on the previous batch, and start this one's forward pass."""
        views = self._render(
            atlas, *map(self._upload_array, batch.tile_arrays)
        )
        first_model = next(iter(self.models.values()))
        data = dict(inputs=views.permute(0, 3, 1, 2), data_samples={})
        data = first_model.detector.data_preprocessor(data, training=True)
        teacher_outputs: list[HeadOutputs] = []
        for name, model in self.models.items():
            if self._pending_batch:
                self._forward_events[name].synchronize()
                with self._streams.stream(self._loss_stream):
                    self._prepare_update(
                        name, self._pending_batch, teacher_outputs, lr_factor
                    )
                self._streams.current_stream().wait_stream(self._loss_stream)
                model.run_update()
            model.run_forward(data['inputs'])
            self._forward_events[name].record()
        self.step_count += self._pending_batch is not None
        self._pending_batch = batch

    def format_losses(self) -> str:
        """Return each model's latest loss terms, per view.

        Raises:
            FloatingPointError: If a term is NaN or infinite.
        """
        self._streams.synchronize()
        lines = []
        for name, losses in self.losses.items():
            terms = (
                f'{k}={v / self._batch_size:.3f}' for k, v in losses.items()
            )
            lines.append(f'{name} {" ".join(terms)}')
            if not all(loss.isfinite() for loss in losses.values()):
                raise FloatingPointError(
                    f'The loss is not finite: {lines[-1]}'
                )
        return '; '.join(lines)

    def save_checkpoint(self, name: str, path: Path) -> None:
        """Write one model's weights, without optimiser state."""
        weights = self.models[name].detector.state_dict()
        model_config = self._configs[name].model
        save_weights(path, weights, model_config, iter=self.step_count)

    def _prepare_update(
        self,
        name: str,
        batch: BatchPlan,
        teacher_outputs: list[HeadOutputs],
        lr_factor: float,
    ) -> None:
        model = self.models[name]
        outputs = model.detach_outputs()
        samples = dict(
            bboxes_labels=self._upload_array(batch.gt_rows),
            ignored_bboxes_labels=self._upload_array(batch.ignored_rows),
            img_metas=None,
        )
        losses = model.detector.bbox_head.loss_by_outputs(outputs, samples)
        if teacher_outputs:
            losses |= compute_distillation_losses(
                outputs, teacher_outputs[0], self._distillation_weight
            )
        elif self._distillation_weight:
            # The teacher's next forward pass overwrites its output buffers.
            teacher_outputs.append(
                tuple([m.detach().clone() for m in maps] for maps in outputs)
            )
        total_loss = torch.stack(list(losses.values())).sum()
        model.prepare_update(total_loss, outputs, lr_factor)
        self.losses[name] = {key: x.detach() for key, x in losses.items()}

    def _upload_array(self, array: np.ndarray) -> Tensor:
        """Copy to the device without waiting for the current stream."""
        tensor = torch.from_numpy(array)
        if self._device.type == 'cuda':
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)


def _validate_distillation(configs: Mapping[str, Config]) -> None:
    heads = [cfg.model.bbox_head.head_module for cfg in configs.values()]
    for name, head in zip(configs, heads, strict=True):
        if head.type != 'FaceDirectHeadModule' or any(
            head.get(key) != heads[0].get(key)
            for key in ('featmap_strides', 'landmarks')
        ):
            raise InputError(
                f'{name}: distillation needs a FaceDirectHeadModule with the '
                "first config's featmap_strides and landmarks"
            )
