"""Finds faces in images and video. ONNX models run without torch."""
