"""Reads configs and applies overrides."""
