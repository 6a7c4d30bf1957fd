"""Changes the augmentation for the final epochs of a run."""

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmyolo.registry import HOOKS

from mmfacedet.datasets.transforms.mosaic import FaceMosaic
from mmfacedet.datasets.transforms.tile_mosaic import TileMosaic
from mmfacedet.media.letterbox import SIZE_DIVISOR


@HOOKS.register_module()
class FinalEpochsHook(Hook):
    """Changes the mosaic's settings at the end, also in a resumed run.

    A pipeline without ``FaceMosaic`` or ``TileMosaic`` is not changed.

    Args:
        epochs: The length of the final stage. It is at most a fifth of the
            run, rounded down.
        mosaic_prob: Replaces ``FaceMosaic``'s, unless it is None.
        size_factor: Multiplies the transform's ``size``. Faces keep their
            scale, so a sample shows more of its images.
    """

    def __init__(
        self,
        epochs: int = 10,
        mosaic_prob: float | None = None,
        size_factor: float = 1.0,
    ) -> None:
        self.epochs = epochs
        self.mosaic_prob = mosaic_prob
        self.size_factor = size_factor
        self._is_applied = False

    def before_train_epoch(self, runner: Runner) -> None:
        epoch_count = min(self.epochs, runner.max_epochs // 5)
        if self._is_applied or runner.epoch < runner.max_epochs - epoch_count:
            return
        self._is_applied = True
        loader = runner.train_dataloader
        pipeline = getattr(loader.dataset, 'pipeline', None)
        for transform in getattr(pipeline, 'transforms', ()):
            if isinstance(transform, FaceMosaic | TileMosaic):
                settings = self._update_transform(transform)
                # Persistent workers hold a copy of the previous pipeline.
                loader._iterator = None
                runner.logger.info(f'Final epochs: {settings}')

    def _update_transform(self, transform: FaceMosaic | TileMosaic) -> str:
        """Apply the final settings, and return their description."""
        if isinstance(transform, TileMosaic):
            transform.planner.size = self._scale_size(transform.planner.size)
            return f'size={transform.planner.size}'
        if self.mosaic_prob is not None:
            transform.mosaic_prob = self.mosaic_prob
        transform.size = self._scale_size(transform.size)
        return f'size={transform.size}, mosaic_prob={transform.mosaic_prob}'

    def _scale_size(self, size: int) -> int:
        multiple = round(size * self.size_factor / SIZE_DIVISOR)
        return max(multiple, 1) * SIZE_DIVISOR
