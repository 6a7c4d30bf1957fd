"""Small fully convolutional ONNX files with YuNet's and SCRFD's outputs.

Each finds the blue cells of a 16-pixel grid. A cell at (x, y) scores ``SCORE``
times its mean blue value over 255. Its box is (x - 8, y, x + 24, y + 16), and
its landmarks are (x, y) plus ``LANDMARK_OFFSETS``.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

SCORE = 0.72
LANDMARK_OFFSETS = np.array([[2, 4], [14, 4], [8, 8], [4, 12], [12, 12]])
_STRIDES = (8, 16, 32)


def write_yunet(path, size=None):
    """Write raw BGR input; ``size`` fixes its (height, width)."""
    graph = _GraphBuilder(size, anchor_count=1, batched=True)
    biases = dict(
        cls=[0],
        obj=[0.9],
        bbox=[0.5, 0.5, np.log(2), 0],
        kps=LANDMARK_OFFSETS.ravel() / 16,
    )
    for role, bias in biases.items():
        for stride in _STRIDES:
            weights = np.zeros((len(bias), 3))
            if (role, stride) == ('cls', 16):
                weights[0, 0] = SCORE / 0.9 / 255
            graph.add_output(f'{role}_{stride}', stride, weights, bias)
    return graph.save(path)


def write_scrfd(
    path, size=(640, 640), keypoints=True, batched=False, bias_offset=0
):
    """Write normalised RGB input, and score only the second anchor."""
    graph = _GraphBuilder(size, anchor_count=2, batched=batched)
    biases = [[0, 0], [0.5, 0, 1.5, 1] * 2]
    if keypoints:
        biases.append(np.tile(LANDMARK_OFFSETS.ravel() / 16, 2))
    for index, role_bias in enumerate(biases):
        for stride in _STRIDES:
            weights = np.zeros((len(role_bias), 3))
            bias = np.add(role_bias, bias_offset, dtype=float)
            if (index, stride) == (0, 16):
                weights[1, 2] = SCORE * 128 / 255
                bias[1] += SCORE / 2 + 1e-6
            graph.add_output(f'{448 + index}{stride}', stride, weights, bias)
    return graph.save(path)


class _GraphBuilder:
    """With a fixed size, folds it into constants as ONNX simplifiers do."""

    def __init__(self, size, anchor_count, batched):
        self.size, self.anchor_count = size, anchor_count
        self.batch = [1] if batched else []
        self.nodes, self.constants, self.outputs = [], [], []
        self.levels = {
            stride: self.add_node(
                'AveragePool',
                ['input'],
                kernel_shape=[stride] * 2,
                strides=[stride] * 2,
            )
            for stride in (16, 32)
        }
        empty = self.add_constant(np.float32([]))
        if size:
            sizes = [1, 3, size[0] // 8, size[1] // 8]
            target = [empty, self.add_constant(np.int64(sizes))]
        else:
            target = [self.add_constant(np.float32([1, 1, 2, 2]))]
        self.levels[8] = self.add_node(
            'Resize', [self.levels[16], empty, *target]
        )

    def add_constant(self, value):
        name = f'constant{len(self.constants)}'
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def add_node(self, operator, inputs, output=None, **attributes):
        output = output or f'node{len(self.nodes)}'
        node = helper.make_node(operator, inputs, [output], **attributes)
        self.nodes.append(node)
        return output

    def add_output(self, name, stride, weights, bias):
        parameters = np.float32(weights)[..., None, None], np.float32(bias)
        maps = self.add_node(
            'Conv', [self.levels[stride], *map(self.add_constant, parameters)]
        )
        maps = self.add_node('Transpose', [maps], perm=[0, 2, 3, 1])
        # Published files declare the shapes of 640 x 640 even when dynamic.
        height, width = self.size or (640, 640)
        prior_count = self.anchor_count * height * width // stride**2
        shape = [*self.batch, prior_count, len(bias) // self.anchor_count]
        self.outputs.append(_describe_tensor(name, shape))
        if not self.size:
            shape[-2] = -1
        shape_name = self.add_constant(np.int64(shape))
        self.add_node('Reshape', [maps, shape_name], name)

    def save(self, path):
        shape = [1, 3, *(self.size or ('?', '?'))]
        graph = helper.make_graph(
            self.nodes,
            'peer',
            [_describe_tensor('input', shape)],
            self.outputs,
            self.constants,
        )
        opsets = [helper.make_opsetid('', 11)]
        onnx.save(
            helper.make_model(graph, opset_imports=opsets, ir_version=6), path
        )
        return path


def _describe_tensor(name, shape):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def paint_cells(height, width, origins, value=255):
    """Return black BGR with a blue 16-pixel cell at each (x, y)."""
    image = np.zeros((height, width, 3), np.uint8)
    for x, y in origins:
        image[y : y + 16, x : x + 16, 0] = value
    return image
