"""YOLOv5's backbone with the changes of 4AC-YOLOv5 and GCSEM-YOLO at once."""

from mmyolo.registry import MODELS

from mmfacedet.models.backbones.gcsem_darknet import GCSEMStages
from mmfacedet.models.backbones.multires_darknet import YOLOv5MultiResDarknet


@MODELS.register_module()
class YOLOv5MultiResGCSEMDarknet(GCSEMStages, YOLOv5MultiResDarknet):
    """Each stage is a ``GCSEM`` and a ``C3MultiRes``."""
