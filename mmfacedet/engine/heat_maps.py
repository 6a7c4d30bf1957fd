"""Heat maps of a detector's layers: activations, Grad-CAM and LayerCAM."""

import contextlib
import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.errors import InputError
from mmfacedet.media.letterbox import letterbox

# Not square, to tell feature maps from attention matrices and pooled vectors.
_PROBE_HEIGHT, _PROBE_WIDTH = 128, 256


class Layer(NamedTuple):
    """One feature map of a module.

    Attributes:
        name: ``module``, or ``module:index`` if the module has several maps.
        output_index: Among the module's 4-D outputs, over all its calls.
        stride: Input pixels per cell.
    """

    name: str
    module: str
    output_index: int
    module_type: str
    channels: int
    stride: int


@torch.no_grad()
def list_layers(network: FaceNetwork) -> list[Layer]:
    """Return the detector's feature maps in the order of their computation."""
    modules = dict(network.detector.named_modules())
    shapes: dict[str, list[torch.Size]] = defaultdict(list)

    def record_shape(module_name: str, output: Tensor) -> Tensor:
        shapes[module_name].append(output.shape)
        return output

    with _intercept_outputs(network, modules, record_shape):
        _compute_scores(
            network, np.zeros((_PROBE_HEIGHT, _PROBE_WIDTH, 3), np.uint8)
        )
    return [
        Layer(
            f'{name}:{index}' if len(module_shapes) > 1 else name,
            name,
            index,
            type(modules[name]).__name__,
            channels,
            _PROBE_HEIGHT // height,
        )
        for name, module_shapes in shapes.items()
        for index, (batch_size, channels, height, width) in enumerate(
            module_shapes
        )
        if batch_size == 1 and height * _PROBE_WIDTH == width * _PROBE_HEIGHT
    ]


def select_layers(
    layers: Sequence[Layer], names: Iterable[str]
) -> list[Layer]:
    """Resolve ``names``; a module's name selects all its feature maps."""
    selected = []
    for name in names:
        matches = [x for x in layers if name in (x.name, x.module)]
        if not matches:
            similar = difflib.get_close_matches(name, [x.name for x in layers])
            suggestion = f' Similar: {", ".join(similar)}.' if similar else ''
            raise InputError(
                f'The model has no feature map {name}.{suggestion} '
                '--list-layers '
                'lists them all.'
            )
        selected += matches
    return selected


def compute_heat_maps(
    network: FaceNetwork,
    image: np.ndarray,
    layers: Sequence[Layer],
    method: str,
    long_side: int,
    score_threshold: float,
) -> list[np.ndarray]:
    """Return an (h, w) map of the resized, unpadded image for each layer.

    Args:
        image: (height, width, 3) uint8 BGR.
        method: ``activation``, the mean absolute value over the channels;
            ``gradcam`` (Selvaraju et al., 2017); or ``layercam`` (Jiang et
            al., 2021). The last two differentiate the sum of the scores that
            reach ``score_threshold``, before NMS.
        long_side: The image's longer side at the network's input.
    """
    padded, scale = letterbox(image, long_side)
    width, height = (
        np.rint(np.multiply(image.shape[1::-1], scale)).astype(int).tolist()
    )
    needs_gradients = method != 'activation'
    outputs: dict[str, list[Tensor]] = defaultdict(list)

    def record_output(module_name: str, output: Tensor) -> Tensor:
        if needs_gradients and not output.requires_grad:
            output = output.detach().requires_grad_()
        outputs[module_name].append(output)
        # The next module may work in place.
        return output.clone()

    module_names = {layer.module for layer in layers}
    with (
        torch.set_grad_enabled(needs_gradients),
        _intercept_outputs(network, module_names, record_output),
    ):
        scores = _compute_scores(network, padded)
        features = [outputs[x.module][x.output_index] for x in layers]
        if needs_gradients:
            target = scores[scores >= score_threshold].sum()
            maps = _compute_class_activation_maps(target, features, method)
        else:
            maps = [feature.abs().mean(1) for feature in features]
    return [
        _upsample_map(each[0].numpy(force=True), layer.stride, width, height)
        for each, layer in zip(maps, layers, strict=True)
    ]


def _upsample_map(
    cells: np.ndarray, stride: int, width: int, height: int
) -> np.ndarray:
    """Interpolate by ``stride``, which need not divide the input's sides."""
    offset = (stride - 1) / 2
    matrix = np.array([[stride, 0, offset], [0, stride, offset]])
    return cv2.warpAffine(
        cells, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE
    )


def _compute_class_activation_maps(
    target: Tensor, features: Sequence[Tensor], method: str
) -> list[Tensor]:
    """Return a (1, h, w) map for each of the (1, c, h, w) ``features``."""
    gradients: Sequence[Tensor] = [torch.zeros_like(x) for x in features]
    if target.requires_grad:
        gradients = torch.autograd.grad(
            target, features, materialize_grads=True
        )
    weights = (
        x.mean((2, 3), keepdim=True) if method == 'gradcam' else x.relu()
        for x in gradients
    )
    return [
        (weight * feature).sum(1).relu()
        for weight, feature in zip(weights, features, strict=True)
    ]


def _compute_scores(network: FaceNetwork, image: np.ndarray) -> Tensor:
    device = next(network.parameters()).device
    return network(torch.tensor(image[None], device=device))[1]


@contextlib.contextmanager
def _intercept_outputs(
    network: FaceNetwork,
    module_names: Iterable[str],
    callback: Callable[[str, Tensor], Tensor],
) -> Iterator[None]:
    """Replace each 4-D output by ``callback(module_name, output)``."""

    def map_output(name: str, output: Any) -> Any:
        if type(output) in (list, tuple):
            return type(output)(map_output(name, item) for item in output)
        is_feature_map = isinstance(output, Tensor) and output.ndim == 4
        return callback(name, output) if is_feature_map else output

    with contextlib.ExitStack() as stack:
        for name in module_names:
            handle = network.detector.get_submodule(
                name
            ).register_forward_hook(
                lambda _, __, output, name=name: map_output(name, output)  # type: ignore[misc]
            )
            stack.callback(handle.remove)
        yield
