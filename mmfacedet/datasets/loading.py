"""Gives every pipeline the image decoder that training and detection use."""

from pathlib import Path

import numpy as np
from mmcv import transforms
from mmyolo.registry import TRANSFORMS

from mmfacedet.media.images import read_image


@TRANSFORMS.register_module()
class LoadImageFromFile(transforms.LoadImageFromFile):
    """Decodes local colour images with :func:`read_image`.

    OpenCV reads no HEIC and ignores an AVIF's rotation. The class keeps mmcv's
    name, and so shadows it in MMYOLO's scope: saved configs and MMYOLO's own
    pipelines use it too. ``mmengine.LoadImageFromFile`` names mmcv's.
    """

    def transform(self, results: dict) -> dict | None:
        path = results['img_path']
        if (
            self.color_type != 'color'
            or self.ignore_empty
            or not Path(path).is_file()
        ):
            return super().transform(results)
        image = read_image(path)
        if self.to_float32:
            image = image.astype(np.float32)
        shape = image.shape[:2]
        results.update(img=image, img_shape=shape, ori_shape=shape)
        return results
