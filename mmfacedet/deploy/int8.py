"""Quantises an exported model's backbone and neck to eight bits."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import INPUT, open_session
from mmfacedet.media.images import read_image
from mmfacedet.media.letterbox import letterbox

MAX_PHOTOS = 32
MAX_SCORE_CHANGE = 0.1
_SIDE = 640
# The score from which a prior counts as a face's.
_FACE = 0.25


def _generate_inputs(photos: Sequence[Path]) -> Iterator[np.ndarray]:
    """Yield evenly spread photos, reduced to the usual test size."""
    for photo in photos[:: max(len(photos) // MAX_PHOTOS, 1)][:MAX_PHOTOS]:
        yield letterbox(read_image(photo), _SIDE)[0]


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, photos: Sequence[Path]) -> None:
        self.inputs = (
            {INPUT: view[None]} for view in _generate_inputs(photos)
        )

    def get_next(self) -> dict | None:
        return next(self.inputs, None)


def quantise(source: Path, target: Path, photos: Sequence[Path]) -> None:
    """Write ``source`` as int8, with ranges taken from the photos.

    The first convolution, the head and the decoding stay in float32.
    """
    with tempfile.TemporaryDirectory() as directory:
        simplified = Path(directory, 'simplified.onnx')
        quantization.quant_pre_process(
            source, simplified, skip_symbolic_shape=True
        )
        nodes = onnx.load(simplified).graph.node
        first = next(node for node in nodes if node.op_type == 'Conv')
        kept = [
            node.name
            for node in nodes
            if not node.name.startswith(('/backbone/', '/neck/'))
        ]
        quantization.quantize_static(
            simplified,
            target,
            _Reader(photos),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            nodes_to_exclude=[first.name, *kept],
        )


def compare(
    source: Path, target: Path, photos: Sequence[Path]
) -> dict[str, float]:
    """Run both files on the photos.

    Returns:
        ``speed_up``, and ``score_change``, the mean over the faces' priors.

    Raises:
        InputError: If the photos show no faces, or scores change too much.
    """
    sessions = open_session(source), open_session(target)
    seconds, changes = np.zeros(2), []
    for view in _generate_inputs(photos):
        scores = []
        for index, session in enumerate(sessions):
            start = time.perf_counter()
            scores += session.run(['scores'], {INPUT: view[None]})
            seconds[index] += time.perf_counter() - start
        changes += abs(scores[1] - scores[0])[scores[0] > _FACE].tolist()
    if not changes:
        raise InputError('The model finds no faces in the photos for int8')
    change = float(np.mean(changes))
    if change > MAX_SCORE_CHANGE:
        raise InputError(
            f"int8 changes the faces' scores by {change:.2f} on average; "
            f'{MAX_SCORE_CHANGE} is allowed. Export this model without it.'
        )
    return dict(speed_up=float(seconds[0] / seconds[1]), score_change=change)
