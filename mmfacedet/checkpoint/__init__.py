"""Reads and writes checkpoints, and builds detectors from them."""

from mmfacedet import compat  # noqa: F401
