"""The protocols as mmengine metrics, registered in ``mmyolo.registry``."""

import mmfacedet.compat  # noqa: F401
from mmfacedet.evaluation.metrics.coco import FaceCocoMetric
from mmfacedet.evaluation.metrics.fddb import FDDBMetric
from mmfacedet.evaluation.metrics.landmarks import LandmarkMetric
from mmfacedet.evaluation.metrics.widerface import WiderFaceMetric

__all__ = ['FDDBMetric', 'FaceCocoMetric', 'LandmarkMetric', 'WiderFaceMetric']
