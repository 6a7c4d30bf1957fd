"""Renders the views that :class:`TilePlanner` plans, in a loader worker."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmyolo.registry import TRANSFORMS

from mmfacedet.datasets.transforms.tile_planner import (
    Tile,
    TilePlanner,
    get_sampling_matrix,
)
from mmfacedet.errors import InputError
from mmfacedet.media.letterbox import PAD_VALUE


@TRANSFORMS.register_module()
class TileMosaic(BaseTransform):
    """Loads images and packs rotated, scaled crops of them into a square.

    It takes :class:`FaceMosaic`'s position in a pipeline and adds the same
    keys, and ``decoded_images``, the tiles' images by ``img_id``. Its
    arguments are the attributes of :class:`TilePlanner`.
    """

    def __init__(self, **settings: Any) -> None:
        self.planner = TilePlanner(**settings)

    def transform(self, results: dict) -> dict:
        dataset, size = results['dataset'], self.planner.size
        if len(dataset.metainfo['classes']) > 1:
            raise InputError(
                'TileMosaic cannot keep classes. Use FaceMosaic, as '
                'facedet_nano_finetune does.'
            )
        tiles, labels = self.planner.plan_view(dataset, results['img_id'])
        canvas = np.full((size, size, 3), PAD_VALUE, np.uint8)
        indices = dict.fromkeys(tile.image_index for tile in tiles)
        images = {index: dataset.images[index] for index in indices}
        for tile in tiles:
            draw_tile(canvas, images[tile.image_index], tile)
        if 'gt_landmarks' in results:
            results['gt_landmarks'] = labels.landmarks
        results.update(
            img=canvas,
            decoded_images=images,
            img_shape=canvas.shape[:2],
            gt_bboxes=labels.boxes,
            gt_bboxes_labels=np.zeros(len(labels.boxes), np.int64),
            gt_ignore_flags=labels.ignored,
        )
        return results


def halve_image(image: np.ndarray) -> np.ndarray:
    """Average 2 x 2 pixels, dropping an odd last row or column."""
    height, width = (max(side // 2, 1) for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height))


def draw_tile(canvas: np.ndarray, image: np.ndarray, tile: Tile) -> None:
    """Resample (h, w, 3) uint8 ``image`` into its region of ``canvas``."""
    for _ in range(tile.level):
        image = halve_image(image)
    left, top, right, bottom = tile.region
    matrix = get_sampling_matrix(tile)
    # OpenCV has pixel centres, not corners, at integer coordinates.
    matrix[:, 2] = matrix @ (left + 0.5, top + 0.5, 1) - 0.5
    canvas[top:bottom, left:right] = cv2.warpAffine(
        image,
        matrix,
        (right - left, bottom - top),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=(PAD_VALUE,) * 3,
    )
