"""Measurements of our parts beside the stock ones, in one run."""

from mmfacedet import compat  # noqa: F401
