"""Removes the fixed input size from a fully convolutional ONNX graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

# The top-down paths of YuNet and SCRFD double the height and the width.
_UPSAMPLE_SCALES = np.array([1, 1, 2, 2], np.float32)


def write_dynamic_copy(source: str | Path, target: str | Path) -> None:
    """Copy a model with an NCHW input, making its height and width dynamic.

    The weights stay as they are. Exporters also write the traced size into
    ``Resize`` and ``Reshape`` constants, which are replaced. The result is
    only valid for networks whose every ``Resize`` doubles its input, so the
    caller must check the output shapes.
    """
    model = onnx.load(source)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == 'Constant' and node.attribute[0].name == 'value':
            constants[node.output[0]] = node.attribute[0].t
    for value in graph.input:
        if value.name not in constants:
            height, width = value.type.tensor_type.shape.dim[2:]
            height.dim_param, width.dim_param = 'height', 'width'
    for value in graph.output:
        value.type.tensor_type.ClearField('shape')
    graph.ClearField('value_info')

    for index, node in enumerate(graph.node):
        if not node.input or node.input[-1] not in constants:
            continue
        if node.op_type == 'Resize' and len(node.input) == 4:
            # The inputs are X, roi, scales and sizes.
            del node.input[3]
            replacement = _UPSAMPLE_SCALES
        elif node.op_type == 'Reshape':
            replacement = numpy_helper.to_array(
                constants[node.input[1]]
            ).copy()
            if len(replacement) < 2 or -1 in replacement:
                continue
            replacement[-2] = -1  # The number of priors.
        else:
            continue
        node.input[-1] = f'dynamic_size_constant_{index}'
        graph.initializer.append(
            numpy_helper.from_array(replacement, node.input[-1])
        )
    onnx.save(model, target)
