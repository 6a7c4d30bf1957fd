"""Random scales and rotations, from NumPy's global generator."""

import math

import numpy as np
from numpy.random import random, uniform

_MAX_STRETCH = 1.15


def sample_log_uniform(low: float, high: float) -> float:
    return low * (high / low) ** random()


def sample_linear_map(
    scale: float, quarter_turn_prob: float, tilt_prob: float, flip_prob: float
) -> tuple[np.ndarray, bool]:
    """Return a (2, 2) map, and whether it swaps width and height.

    The map scales, stretches slightly, and may mirror. It tilts by up to 45
    degrees with ``tilt_prob``, or with 0.5 after a quarter turn.
    """
    quarter_turns = 0
    if random() < quarter_turn_prob:
        quarter_turns = np.random.randint(1, 4)
    angle = quarter_turns * math.pi / 2
    if random() < (0.5 if quarter_turns else tilt_prob):
        angle += uniform(-math.pi / 4, math.pi / 4)
    stretch = _MAX_STRETCH ** uniform(-0.5, 0.5)
    sign = -1 if random() < flip_prob else 1
    cos, sin = math.cos(angle), math.sin(angle)
    rotation = np.array([[cos, -sin], [sin, cos]])
    scales = sign * scale * stretch, scale / stretch
    return rotation * scales, bool(quarter_turns % 2)
