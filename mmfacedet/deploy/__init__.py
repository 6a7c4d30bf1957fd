"""Turns trained models into files that run without MMYOLO."""

from mmfacedet import compat  # noqa: F401
