"""Redacts the faces in images and video."""

from mmfacedet.inference.anonymise.blurrer import FaceBlurrer

__all__ = ['FaceBlurrer']
