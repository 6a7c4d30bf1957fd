"""Exports for runtimes without dynamic shapes or uint8, such as OpenCV 4."""

import copy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from mmyolo.models import YOLODetector
from torch import Tensor

from mmfacedet.deploy.export import (
    trace_graph,
    write_with_metadata,
)
from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.deploy.verification import compare_outputs
from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import INPUT, open_session
from mmfacedet.models import FaceCascade, fold


class PlanarNetwork(FaceNetwork):
    """A ``FaceNetwork`` that takes (b, 3, h, w) float32 BGR from 0 to 255."""

    def normalise(self, images: Tensor) -> Tensor:
        # One 1 x 1 convolution, since OpenCV 4 has no general Gather.
        scales = 1 / self.std.flatten().numpy()
        weight = np.diag(scales)[:, :: -1 if self.takes_rgb else 1]
        bias = -self.mean.flatten().numpy() * scales
        return torch.conv2d(
            images,
            torch.tensor(weight.tolist()).view(3, 3, 1, 1),
            torch.tensor(bias.tolist()),
        )


def export_fixed_size(
    detector: YOLODetector, path: str | Path, width: int, height: int
) -> dict[str, float]:
    """Like ``export``, with the input (1, 3, height, width) float32."""
    if isinstance(detector, FaceCascade):
        raise InputError(
            'A cascade has two networks, and a fixed-size file holds one. '
            'Export facedet_nano, which is the first stage, instead.'
        )
    network = PlanarNetwork(fold(copy.deepcopy(detector))).eval()
    model = trace_graph(network, torch.zeros(1, 3, height, width))
    write_with_metadata(
        _fold_constants(model, path),
        network,
        path,
        input=f'(1, 3, {height}, {width}) float32 BGR from 0 to 255',
        fixed_size=[width, height],
    )
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (1, height, width, 3), np.uint8)
    planes = images.transpose(0, 3, 1, 2).astype(np.float32, order='C')
    outputs = open_session(path).run(None, {INPUT: planes})
    return compare_outputs(outputs, FaceNetwork(detector).eval(), images)


def _fold_constants(
    model: onnx.ModelProto, scratch_path: str | Path
) -> onnx.ModelProto:
    """Replace the shape arithmetic and the priors' grid by constants."""
    options = onnxruntime.SessionOptions()
    # Higher levels introduce operators that only ONNX Runtime has.
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    )
    options.optimized_model_filepath = str(scratch_path)
    onnxruntime.disable_telemetry_events()
    onnxruntime.InferenceSession(
        model.SerializeToString(), options, ['CPUExecutionProvider']
    )
    folded = onnx.load(scratch_path)
    # ONNX Runtime lists all its operator domains, which other parsers reject.
    del folded.opset_import[:]
    folded.opset_import.extend(model.opset_import)
    return folded
