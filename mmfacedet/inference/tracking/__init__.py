"""Follows boxes through the frames of a video. It recognises nobody."""
