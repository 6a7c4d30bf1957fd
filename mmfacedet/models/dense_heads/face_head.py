"""What the anchor head and the anchor-free head change in MMYOLO's alike."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.structures import SampleList
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from mmyolo.models.dense_heads import YOLOv5Head
from torch import Tensor

from mmfacedet.models.task_modules.targets import unpack_batch


class FaceHead(YOLOv5Head):
    """Passes on ignored faces, and keeps box arithmetic in float32.

    List it before the MMYOLO head among a subclass's bases. Subclasses give
    their box loss corner boxes in input pixels.
    """

    boxes_in_pixels = True

    def loss(
        self, x: Sequence[Tensor], batch_data_samples: SampleList | dict
    ) -> dict[str, Tensor]:
        return self.loss_by_outputs(self(x), batch_data_samples)

    def loss_by_outputs(
        self, outputs: tuple, batch_data_samples: SampleList | dict
    ) -> dict[str, Tensor]:
        """Return the losses of what :meth:`forward` gave."""
        with torch.autocast(outputs[0][0].device.type, enabled=False):
            # Outputs beyond MMYOLO's three follow its arguments.
            return self.loss_by_feat(
                *outputs[:3], *unpack_batch(batch_data_samples), *outputs[3:]
            )

    def predict_by_feat(
        self,
        *outputs: list[Tensor],
        cfg: ConfigDict | None = None,
        **options: Any,
    ) -> list[InstanceData]:
        """Decode as MMYOLO does; a ``max_per_img`` of None or -1 is no cap."""
        cfg = ConfigDict(self.test_cfg if cfg is None else cfg)
        if cfg.get('max_per_img', -1) == -1:
            cfg.max_per_img = None
        maps = [[level.float() for level in output] for output in outputs]
        with torch.autocast(maps[0][0].device.type, enabled=False):
            return self._decode_detections(maps, cfg=cfg, **options)

    def _decode_detections(
        self, maps: list[list[Tensor]], **options: Any
    ) -> list[InstanceData]:
        """Turn float32 outputs into each image's detections."""
        return super().predict_by_feat(*maps, **options)
