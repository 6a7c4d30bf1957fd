"""Annotation, image and detection files as arrays. No torch."""
