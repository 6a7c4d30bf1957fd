"""Model parts. Importing this package registers them with MMYOLO."""

from mmfacedet import compat  # noqa: F401
from mmfacedet.models.backbones.gcsem_darknet import (
    YOLOv5GCSEMDarknet,
    YOLOv8GCSEMDarknet,
)
from mmfacedet.models.backbones.mobilenet_v4 import MobileNetV4Small
from mmfacedet.models.backbones.multires_darknet import YOLOv5MultiResDarknet
from mmfacedet.models.backbones.multires_gcsem_darknet import (
    YOLOv5MultiResGCSEMDarknet,
)
from mmfacedet.models.backbones.nano import NanoBackbone
from mmfacedet.models.cascade import FaceCascade
from mmfacedet.models.crop_network import CropNetwork
from mmfacedet.models.data_preprocessor import (
    BatchColourJitter,
    FaceDataPreprocessor,
)
from mmfacedet.models.degradation import BatchDegrade
from mmfacedet.models.dense_heads.anchor_free_head import FaceAnchorFreeHead
from mmfacedet.models.dense_heads.anchor_head import FaceAnchorHead
from mmfacedet.models.dense_heads.binned_head_module import (
    FaceAnchorFreeHeadModule,
)
from mmfacedet.models.dense_heads.direct_head_module import (
    FaceDirectHeadModule,
)
from mmfacedet.models.detector import YOLOFaceDetector
from mmfacedet.models.folding import fold
from mmfacedet.models.layers.c3_multires import C3MultiRes
from mmfacedet.models.layers.gcsem import GCSEM
from mmfacedet.models.losses.box_loss import MixedBoxLoss
from mmfacedet.models.losses.landmark_loss import LandmarkLoss
from mmfacedet.models.losses.nwd_loss import NWDLoss
from mmfacedet.models.losses.repulsion_loss import RepulsionLoss
from mmfacedet.models.losses.wiou_loss import WIoUv3Loss
from mmfacedet.models.necks.afpn import AFPN
from mmfacedet.models.necks.gather_distribute import GatherDistributeNeck
from mmfacedet.models.necks.multires_pafpn import MultiResPAFPN
from mmfacedet.models.necks.nano_fpn import NanoFPN
from mmfacedet.models.task_modules.atw_assigner import ATWAssigner
from mmfacedet.models.tta import FaceTTAModel

__all__ = [
    'AFPN',
    'GCSEM',
    'ATWAssigner',
    'BatchColourJitter',
    'BatchDegrade',
    'C3MultiRes',
    'CropNetwork',
    'FaceAnchorFreeHead',
    'FaceAnchorFreeHeadModule',
    'FaceAnchorHead',
    'FaceCascade',
    'FaceDataPreprocessor',
    'FaceDirectHeadModule',
    'FaceTTAModel',
    'GatherDistributeNeck',
    'LandmarkLoss',
    'MixedBoxLoss',
    'MobileNetV4Small',
    'MultiResPAFPN',
    'NWDLoss',
    'NanoBackbone',
    'NanoFPN',
    'RepulsionLoss',
    'WIoUv3Loss',
    'YOLOFaceDetector',
    'YOLOv5GCSEMDarknet',
    'YOLOv5MultiResDarknet',
    'YOLOv5MultiResGCSEMDarknet',
    'YOLOv8GCSEMDarknet',
    'fold',
]
