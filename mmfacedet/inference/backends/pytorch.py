"""Runs a network in PyTorch."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import torch

from mmfacedet.checkpoint.loading import load_detector
from mmfacedet.deploy.export import export
from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import parse_device
from mmfacedet.inference import blur_defaults
from mmfacedet.inference.backends.base import (
    SCORE_THRESHOLD,
    Backend,
    OnnxBackend,
    build_detections,
    get_group_size,
)
from mmfacedet.models import FaceCascade, fold
from mmfacedet.structures.detections import Detections

_logger = logging.getLogger(__name__)


class TorchBackend:
    """Only uint8 pixels go to the device, and only candidates come back."""

    def __init__(self, network: FaceNetwork, device: str = 'cpu') -> None:
        device_type, number = parse_device(device)
        if device_type == 'cuda' and number >= torch.cuda.device_count():
            raise InputError(
                f'{device}: PyTorch sees {torch.cuda.device_count()} CUDA '
                'devices. `mmfacedet doctor` checks the installation.'
            )
        self.device = torch.device(
            'cpu' if device_type == 'cpu' else f'cuda:{number}'
        )
        self.network = network.to(self.device).eval()
        self.nms_iou = network.nms_iou
        self.group_size = get_group_size(device)
        self.class_names = network.class_names
        self.second_stage = None
        if isinstance(network.detector, FaceCascade):
            self.second_stage = network.detector.second_stage.to_second_stage()
        defaults = network.inference_defaults
        self.score_threshold = defaults.get('score_threshold', SCORE_THRESHOLD)
        self.blur_score_threshold = defaults.get(
            'blur_score_threshold', blur_defaults.SCORE_THRESHOLD
        )

    @torch.inference_mode()
    def detect_batch(
        self, images: np.ndarray, threshold: float
    ) -> list[Detections]:
        """See :meth:`Backend.detect_batch`."""
        outputs = self.network(torch.tensor(images, device=self.device))
        results = []
        for index, scores in enumerate(outputs[1]):
            kept = (scores >= threshold).nonzero()[:, 0]
            arrays = [x[index, kept].float().cpu().numpy() for x in outputs]
            results.append(build_detections(arrays, self.class_names))
        return results


def load_checkpoint_backend(
    config: str | Path | None,
    checkpoint: str | Path,
    device: str,
    threads: int | None,
    use_torch: bool,
    default_config: str | None = None,
) -> Backend:
    """Load weights, which a CPU runs as ONNX unless ``use_torch``.

    ``config`` and ``default_config`` are as for ``load_detector``.
    """
    detector = load_detector(config, checkpoint, default_config=default_config)
    # An invalid config raises here, and is not reported as a failed export.
    FaceNetwork(detector)
    if parse_device(device)[0] == 'cpu' and not use_torch:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, 'model.onnx')
            try:
                export(detector, path)
                return OnnxBackend(path, device, threads)
            except InputError as error:
                _logger.warning(
                    '%s runs in PyTorch, which is slower, because its ONNX '
                    'export failed: %s',
                    checkpoint,
                    error,
                )
    return TorchBackend(FaceNetwork(fold(detector)), device)
