"""Training and testing. Importing this package registers every part."""

from mmfacedet import compat, datasets, models  # noqa: F401
from mmfacedet.config.loading import load_config
from mmfacedet.engine.finetune import KeepLandmarksHook, StartingScoreHook
from mmfacedet.engine.hooks.acceleration import AccelerationHook
from mmfacedet.engine.hooks.checkpoint import FaceCheckpointHook
from mmfacedet.engine.hooks.curves import CurvesHook
from mmfacedet.engine.hooks.ema import FaceEMA
from mmfacedet.engine.hooks.final_epochs import FinalEpochsHook
from mmfacedet.engine.hooks.freeze import FreezeHook
from mmfacedet.engine.hooks.schedule import FaceScheduleHook, FiniteLossHook
from mmfacedet.engine.hooks.self_distillation import SelfDistillationHook
from mmfacedet.engine.hooks.visualization import FaceVisualizationHook
from mmfacedet.engine.optimizers.muon import MuonAdamW
from mmfacedet.engine.optimizers.precision import Bfloat16OptimWrapper
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.engine.zoom import FaceOnnxModel, FaceZoomModel

__all__ = [
    'AccelerationHook',
    'Bfloat16OptimWrapper',
    'CurvesHook',
    'FaceCheckpointHook',
    'FaceEMA',
    'FaceOnnxModel',
    'FaceRunner',
    'FaceScheduleHook',
    'FaceVisualizationHook',
    'FaceZoomModel',
    'FinalEpochsHook',
    'FiniteLossHook',
    'FreezeHook',
    'KeepLandmarksHook',
    'MuonAdamW',
    'SelfDistillationHook',
    'StartingScoreHook',
    'load_config',
]
