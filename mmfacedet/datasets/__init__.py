"""Data sets and transforms. Importing this registers them and the metrics."""

from mmfacedet import compat  # noqa: F401
from mmfacedet.datasets.batching import PackFaces, face_collate
from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.datasets.fddb import FDDBDataset
from mmfacedet.datasets.folder import FaceFolderDataset
from mmfacedet.datasets.loading import LoadImageFromFile
from mmfacedet.datasets.mixture import FaceMixtureDataset
from mmfacedet.datasets.proposals import ProposalMixtureDataset
from mmfacedet.datasets.sampler import SqrtSampler
from mmfacedet.datasets.transforms.letterbox import FaceLetterbox
from mmfacedet.datasets.transforms.mosaic import FaceMosaic
from mmfacedet.datasets.transforms.paste import PasteHeads
from mmfacedet.datasets.transforms.proposal_crops import (
    ProposalCrops,
    crop_collate,
)
from mmfacedet.datasets.transforms.shrink import FaceShrink
from mmfacedet.datasets.transforms.tile_mosaic import TileMosaic
from mmfacedet.datasets.widerface import WiderFaceDataset
from mmfacedet.evaluation import metrics  # noqa: F401

__all__ = [
    'FDDBDataset',
    'FaceDataset',
    'FaceFolderDataset',
    'FaceLetterbox',
    'FaceMixtureDataset',
    'FaceMosaic',
    'FaceShrink',
    'LoadImageFromFile',
    'PackFaces',
    'PasteHeads',
    'ProposalCrops',
    'ProposalMixtureDataset',
    'SqrtSampler',
    'TileMosaic',
    'WiderFaceDataset',
    'crop_collate',
    'face_collate',
]
