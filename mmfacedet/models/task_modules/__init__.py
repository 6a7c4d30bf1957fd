"""Targets and their assignment to predictions."""
