"""Trains several configs with several seeds, and tabulates their scores."""
