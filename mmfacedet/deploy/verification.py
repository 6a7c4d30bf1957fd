"""Compares an exported file's outputs with PyTorch's."""

from pathlib import Path

import numpy as np
import torch

from mmfacedet.deploy.network import FaceNetwork
from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import (
    INPUT,
    SECOND_STAGE_OUTPUTS,
    open_second_stage,
    open_session,
)

# Batch, height and width. They differ from the trace's in all three.
CHECKED_SHAPES = ((2, 96, 160), (1, 352, 224))
# Boxes and landmarks are in pixels, the others fractions.
TOLERANCES = dict(
    boxes=0.1, scores=0.001, landmarks=0.1, class_probabilities=0.001
)


def verify_file(path: str | Path, reference: FaceNetwork) -> dict[str, float]:
    """Compare a file's outputs with a network's at ``CHECKED_SHAPES``."""
    session = open_session(path)
    rng = np.random.default_rng(0)
    results = []
    for shape in CHECKED_SHAPES:
        images = rng.integers(0, 256, (*shape, 3), np.uint8)
        try:
            outputs = session.run(None, {INPUT: images})
        except Exception as error:  # Its errors share no narrower class.
            raise InputError(
                f'The exported model fails at the shape {shape}, so one of '
                f'its layers fixes the size: {error}'
            ) from error
        results.append(compare_outputs(outputs, reference, images))
    if crop_session := open_second_stage(session, 'cpu', None):
        network = reference.detector.second_stage
        side = network.crop_side
        crops = rng.integers(0, 256, (3, side, side, 3), np.uint8)
        outputs = crop_session.run(None, {INPUT: crops})
        expected = network.to_second_stage().run_network(crops)
        # The lengths are in crop sides, and the tolerances in pixels.
        units = side, 1, side
        results.append(
            _compute_differences(
                SECOND_STAGE_OUTPUTS,
                [x * unit for x, unit in zip(outputs, units, strict=True)],
                [x * unit for x, unit in zip(expected, units, strict=True)],
                crops.shape,
            )
        )
    return {name: max(r.get(name, 0) for r in results) for name in results[0]}


def compare_outputs(
    outputs: list[np.ndarray], reference: FaceNetwork, images: np.ndarray
) -> dict[str, float]:
    """Return each output's largest difference from the reference's.

    Args:
        images: The (b, h, w, 3) uint8 BGR input of ``outputs``.

    Raises:
        InputError: If a difference is past its tolerance.
    """
    with torch.no_grad():
        expected_outputs = reference(torch.from_numpy(images))
    return _compute_differences(
        reference.output_names,
        outputs,
        [tensor.numpy() for tensor in expected_outputs],
        images.shape,
    )


def _compute_differences(
    names: list[str],
    outputs: list[np.ndarray],
    expected_outputs: list[np.ndarray],
    input_shape: tuple[int, ...],
) -> dict[str, float]:
    differences = {}
    for name, actual, expected in zip(
        names, outputs, expected_outputs, strict=False
    ):
        difference = np.inf
        if actual.shape == expected.shape:
            # Beyond 1,000 pixels, rounding grows with the value.
            difference = np.max(
                abs(actual - expected) / (abs(expected) / 1e3).clip(1)
            )
        if not difference <= TOLERANCES[name]:
            raise InputError(
                f"The exported {name} differ from PyTorch's by "
                f'{difference:.3g} at the shape {input_shape[:3]}; '
                f'{TOLERANCES[name]} is allowed.'
            )
        differences[name] = float(difference)
    return differences
