"""Test protocols that run the code of ``FaceDetector``: zoom, and ONNX."""

from pathlib import Path

import numpy as np
import torch
from mmdet.models.utils import samplelist_boxtype2tensor
from mmdet.structures import DetDataSample, SampleList
from mmengine.config import Config, ConfigDict
from mmengine.model import BaseTTAModel
from mmengine.structures import InstanceData
from mmyolo.registry import MODELS
from torch import nn

from mmfacedet.config.loading import iterate_dicts
from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import can_run_onnx_on
from mmfacedet.inference.backends.base import Backend
from mmfacedet.inference.backends.loading import load_onnx_backend
from mmfacedet.inference.backends.pytorch import TorchBackend
from mmfacedet.inference.single_scale import detect_single_scale
from mmfacedet.inference.zoom import Size, check_size, detect_faces

_PROTOCOL_NAMES: dict[Size | None, str] = {
    'zoom': 'zoom',
    'original': 'full-resolution zoom',
    None: 'single pass at original size',
}


@MODELS.register_module()
class FaceZoomModel(BaseTTAModel):
    """Tests a detector on images that come at original size and unpadded.

    Args:
        size: ``'zoom'``, or ``'original'`` for full-resolution zoom.
    """

    def __init__(self, module: dict | nn.Module, size: Size = 'zoom') -> None:
        super().__init__(module)
        self.size = size

    def test_step(self, data: dict) -> SampleList:
        device = next(self.module.parameters()).device
        backend = TorchBackend(FaceNetwork(self.module), str(device))
        threshold = self.module.test_cfg['score_thr']
        return _predict_batch(backend, data, threshold, self.size)

    def merge_preds(self, views: list[SampleList]) -> list[DetDataSample]:
        raise TypeError('Zoom merges its own views, in test_step')


@MODELS.register_module()
class FaceOnnxModel(nn.Module):
    """Tests an ONNX file on images that come at original size and unpadded.

    It runs on CUDA if both PyTorch and ONNX Runtime can.

    Args:
        path: An exported model, YuNet or SCRFD.
        size: As for ``FaceDetector``, or None for a single pass at the
            original size.
    """

    def __init__(
        self,
        path: str,
        score_threshold: float,
        size: Size | None = 'zoom',
    ) -> None:
        super().__init__()
        use_cuda = torch.cuda.is_available() and can_run_onnx_on('cuda')
        self.backend = load_onnx_backend(path, 'cuda' if use_cuda else 'cpu')
        self.score_threshold = score_threshold
        self.size = size

    def test_step(self, data: dict) -> SampleList:
        return _predict_batch(
            self.backend, data, self.score_threshold, self.size
        )


def enable_zoom(cfg: Config, size: Size = 'zoom') -> None:
    """Test with zoom in place of the config's single size."""
    _remove_letterbox(cfg, '--zoom')
    cfg.model = ConfigDict(type='FaceZoomModel', module=cfg.model, size=size)


def use_onnx_model(
    cfg: Config,
    path: str | Path,
    size: Size | None = 'zoom',
) -> None:
    """Replace the config's model by a :class:`FaceOnnxModel`."""
    _remove_letterbox(cfg, 'An ONNX file')
    if size is not None:
        check_size(size)
    cfg.model = ConfigDict(
        type='FaceOnnxModel',
        path=str(Path(path).expanduser()),
        score_threshold=cfg.model.test_cfg.score_thr,
        size=size,
    )


def _remove_letterbox(cfg: Config, feature: str) -> None:
    nodes = [n for n in iterate_dicts(cfg.test_dataloader) if 'pipeline' in n]
    for node in nodes:
        steps = [s for s in node.pipeline if s['type'] != 'FaceLetterbox']
        if len(steps) == len(node.pipeline):
            raise InputError(f'{feature} needs FaceLetterbox in the pipeline')
        node.pipeline = steps


def _predict_batch(
    backend: Backend,
    data: dict,
    threshold: float,
    size: Size | None = 'zoom',
) -> SampleList:
    """Set ``pred_instances`` for a batch of (3, h, w) uint8 BGR inputs."""
    name = _PROTOCOL_NAMES.get(size, f'long side {size}')
    protocol = (
        f'{name}, score > {threshold}, NMS IoU {backend.nms_iou}, no cap'
    )
    for pixels, sample in zip(
        data['inputs'], data['data_samples'], strict=True
    ):
        image = np.ascontiguousarray(pixels.permute(1, 2, 0).cpu().numpy())
        detections = (
            detect_single_scale(backend, image, threshold, None)
            if size is None
            else detect_faces(backend, image, threshold, size)
        )
        instances = InstanceData(
            bboxes=torch.from_numpy(detections.boxes),
            scores=torch.from_numpy(detections.scores),
            labels=torch.zeros(len(detections), dtype=torch.long),
        )
        if detections.labels is not None:
            instances.labels = torch.from_numpy(detections.labels)
        if detections.landmarks is not None:
            instances.keypoints = torch.from_numpy(detections.landmarks)
        sample.pred_instances = instances
        sample.set_metainfo({'test_protocol': protocol})
    # No data preprocessor runs here, and the visualiser needs plain tensors.
    samplelist_boxtype2tensor(data['data_samples'])
    return data['data_samples']
