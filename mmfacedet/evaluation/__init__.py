"""The WIDER FACE, FDDB and COCO protocols on arrays. No torch.

Importing ``mmfacedet.evaluation.metrics`` registers the mmengine metrics.
"""
