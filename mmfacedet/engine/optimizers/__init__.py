"""Optimisers and mixed-precision wrappers."""
