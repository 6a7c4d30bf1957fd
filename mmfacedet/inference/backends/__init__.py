"""The ways to run a network on one input image."""
