"""The detector that joins backbone, neck and head."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from mmdet.structures import SampleList
from mmyolo.models import YOLODetector
from mmyolo.registry import MODELS
from torch import Tensor, nn

from mmfacedet.models.dense_heads.face_head import FaceHead


@MODELS.register_module()
class YOLOFaceDetector(YOLODetector):
    """A channels-last ``YOLODetector`` whose results ignore the batch size.

    Args:
        use_syncbn: Share BatchNorm's statistics between GPUs. YOLOv5 does
            not, and a batch of 16 or more a GPU has no need to.
        **kwargs: As for ``YOLODetector``.

    Attributes:
        fast_network: Set by ``AccelerationHook``. It gives the head's maps in
            training, or None for a batch that it cannot take.
    """

    fast_network: Callable[[Tensor], tuple | None] | None = None
    _bfloat16 = False

    def __init__(self, use_syncbn: bool = False, **kwargs: Any) -> None:
        super().__init__(use_syncbn=use_syncbn, **kwargs)
        self._memory_format = _select_memory_format(self)
        self.to(memory_format=self._memory_format)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        return super().extract_feat(
            batch_inputs.contiguous(memory_format=self._memory_format)
        )

    def loss(
        self, batch_inputs: Tensor, batch_data_samples: SampleList | dict
    ) -> dict[str, Tensor]:
        head = self.bbox_head
        if self.fast_network and isinstance(head, FaceHead):
            outputs = self.fast_network(batch_inputs)
            if outputs is not None:
                return head.loss_by_outputs(outputs, batch_data_samples)
        return super().loss(batch_inputs, batch_data_samples)

    def predict_in_bfloat16(self) -> None:
        """Round the convolutions for good, to test faster on a CPU."""
        self._bfloat16 = True
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                module.bfloat16()

    def predict(
        self,
        batch_inputs: Tensor,
        batch_data_samples: SampleList,
        rescale: bool = True,
    ) -> SampleList:
        """Run each image at its own shape, and note the protocol on it.

        The padding that stacks unlike shapes would reach every output through
        pooling and attention, so it is cropped again.
        """
        groups = defaultdict(list)
        for index, sample in enumerate(batch_data_samples):
            shape = sample.get('pad_shape', batch_inputs.shape[2:])
            # In bfloat16, the rounding would depend on the batch size.
            alone = index if self._bfloat16 else None
            groups[shape[0], shape[1], alone].append(index)
            size = sample.get('test_size', 'size unknown')
            protocol = f'{size}, {self._describe_thresholds()}'
            sample.set_metainfo({'test_protocol': protocol})
        precision = torch.autocast('cpu') if self._bfloat16 else nullcontext()
        with precision:
            for (height, width, _), indices in groups.items():
                super().predict(
                    batch_inputs[indices, :, :height, :width],
                    [batch_data_samples[index] for index in indices],
                    rescale,
                )
        return batch_data_samples

    def _describe_thresholds(self) -> str:
        cfg = self.test_cfg
        precision = ', bfloat16' if self._bfloat16 else ''
        return f'score > {cfg["score_thr"]}, {describe_nms(cfg)}{precision}'


def _select_memory_format(model: nn.Module) -> torch.memory_format:
    """Return channels-last, unless PyTorch's CPU backward would crash in it.

    oneDNN corrupts the heap for a strided 1x1 convolution of fewer channels
    than a vector register holds, as in the RepVGG stem of YOLOv6.
    """
    is_affected = any(
        isinstance(module, nn.Conv2d)
        and module.kernel_size == (1, 1)
        and module.stride != (1, 1)
        and module.in_channels < 16
        for module in model.modules()
    )
    return torch.contiguous_format if is_affected else torch.channels_last


def describe_nms(cfg: dict) -> str:
    """Put a config's NMS and cap into words, for the test protocol."""
    cap = cfg.get('max_per_img')
    limit = 'no cap' if cap in (None, -1) else f'at most {cap} an image'
    return f'NMS IoU {cfg["nms"]["iou_threshold"]}, {limit}'
