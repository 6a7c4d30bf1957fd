"""Writes a detector as ONNX, and checks the file against PyTorch."""

import base64
import copy
import inspect
import io
import json
import warnings
from pathlib import Path

import onnx
import torch
from mmyolo.models import YOLODetector

from mmfacedet import __version__
from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.deploy.pixel_stem import fold_preprocessing
from mmfacedet.deploy.verification import verify_file
from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import (
    FORMAT_VERSION,
    INPUT,
    METADATA_KEY,
    SECOND_STAGE_KEY,
    SECOND_STAGE_OUTPUTS,
    SINGLE_STAGE_FORMAT_VERSION,
)
from mmfacedet.media.letterbox import PAD_VALUE, SIZE_DIVISOR
from mmfacedet.models import CropNetwork, FaceCascade, fold

OPSET = 17
# Batch, height and width.
TRACED_SHAPE = (1, 128, 192)
_OUTPUTS: dict[str, list] = dict(
    boxes=[4], scores=[], landmarks=[5, 2], class_probabilities=['classes']
)


class _CropPredictor(torch.nn.Module):
    """Makes ``CropNetwork.predict`` the ``forward`` that is traced."""

    def __init__(self, network: CropNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.network.predict(crops)


def export(detector: YOLODetector, path: str | Path) -> dict[str, float]:
    """Write a detector, folded, leaving the detector itself as it is.

    Returns:
        Each output's largest difference from the unfolded detector's.

    Raises:
        InputError: If one is past its tolerance, or a layer has no ONNX form.
    """
    reference = FaceNetwork(detector).eval()
    network = fold_preprocessing(FaceNetwork(fold(copy.deepcopy(detector))))
    images = torch.zeros(*TRACED_SHAPE, 3, dtype=torch.uint8)
    model = trace_graph(network.eval(), images, is_dynamic=True)
    write_with_metadata(
        model,
        network,
        path,
        input='(batch, height, width, 3) uint8 BGR, not normalised',
    )
    return verify_file(path, reference)


def write_with_metadata(
    model: onnx.ModelProto,
    network: FaceNetwork,
    path: str | Path,
    **input_description: object,
) -> None:
    properties = {}
    if isinstance(network.detector, FaceCascade):
        content = _trace_second_stage(network.detector.second_stage)
        properties[SECOND_STAGE_KEY] = base64.b64encode(content).decode()
    metadata = dict(
        format=FORMAT_VERSION if properties else SINGLE_STAGE_FORMAT_VERSION,
        written_by=f'mmfacedet {__version__}',
        **input_description,
        size_divisor=SIZE_DIVISOR,
        pad_value=PAD_VALUE,
        pad_sides='right, bottom',
        boxes='x1, y1, x2, y2 in input pixels, before NMS',
        nms_iou=network.nms_iou,
        **network.inference_defaults,
    )
    if network.class_names:
        metadata['class_names'] = network.class_names
    properties[METADATA_KEY] = json.dumps(metadata)
    onnx.helper.set_model_props(model, properties)
    Path(path).write_bytes(model.SerializeToString())


def trace_graph(
    network: FaceNetwork, images: torch.Tensor, is_dynamic: bool = False
) -> onnx.ModelProto:
    """Trace a network on an example input.

    Args:
        is_dynamic: Leave the batch, height and width of (b, h, w, 3) open.
    """
    names = network.output_names
    axes = {name: {0: 'batch', 1: 'priors'} for name in names}
    axes[INPUT] = {0: 'batch', 1: 'height', 2: 'width'}
    model = onnx.load_from_string(
        _trace(network, images, names, axes if is_dynamic else None)
    )
    for output in model.graph.output if is_dynamic else ():
        shape = ['batch', 'priors', *_OUTPUTS[output.name]]
        output.CopyFrom(
            onnx.helper.make_tensor_value_info(
                output.name, onnx.TensorProto.FLOAT, shape
            )
        )
    return model


def _trace_second_stage(network: CropNetwork) -> bytes:
    side = network.crop_side
    crops = torch.zeros(2, side, side, 3, dtype=torch.uint8)
    axes = {name: {0: 'batch'} for name in (INPUT, *SECOND_STAGE_OUTPUTS)}
    return _trace(
        _CropPredictor(network).eval(), crops, SECOND_STAGE_OUTPUTS, axes
    )


def _trace(
    network: torch.nn.Module,
    images: torch.Tensor,
    output_names: list[str],
    dynamic_axes: dict[str, dict[int, str]] | None,
) -> bytes:
    # The tracing exporter is the one that every supported PyTorch has.
    has_dynamo = 'dynamo' in inspect.signature(torch.onnx.export).parameters
    options: dict = dict(dynamo=False) if has_dynamo else {}
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracer warns about other shapes, which `verify_file` tests.
        warnings.simplefilter('ignore')
        try:
            torch.onnx.export(
                network,
                (images,),
                file,  # type: ignore[arg-type]
                input_names=[INPUT],
                output_names=output_names,
                dynamic_axes=dynamic_axes,
                opset_version=OPSET,
                **options,
            )
        except RuntimeError as error:
            message = f'The model cannot be exported: {error}'
            raise InputError(message) from error
    return file.getvalue()
