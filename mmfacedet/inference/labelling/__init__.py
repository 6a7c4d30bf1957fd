"""Model-labels images with teacher models."""
