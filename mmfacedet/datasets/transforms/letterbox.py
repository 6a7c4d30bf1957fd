"""The test view."""

from mmcv.transforms import BaseTransform
from mmyolo.registry import TRANSFORMS

from mmfacedet.errors import InputError
from mmfacedet.media.letterbox import letterbox


@TRANSFORMS.register_module()
class FaceLetterbox(BaseTransform):
    """Resizes ``img`` and pads it as little as the network allows.

    Annotations stay in original pixels. ``test_size`` tells the size in
    words, for the protocol that metrics print.

    Args:
        long_side: The longer side in pixels; None keeps the original size.
    """

    def __init__(self, long_side: int | None = 640) -> None:
        if long_side is not None and long_side <= 0:
            raise InputError(f'long_side must be positive, not {long_side}')
        self.long_side = long_side

    def transform(self, results: dict) -> dict:
        side = self.long_side
        image, scale_factor = letterbox(results['img'], side)
        results.update(
            img=image,
            img_shape=image.shape[:2],
            scale_factor=scale_factor,
            test_size=f'long side {side}'
            if side
            else 'single pass at original size',
        )
        return results
