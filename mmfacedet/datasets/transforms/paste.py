"""Shows small heads without their bodies and their crowd."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmyolo.registry import TRANSFORMS

from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.errors import InputError

# A patch's sides, in sides of its face.
_PATCH = 1.3, 3.5
# The side of a plain ground, in sides of its patch.
_GROUND = 2, 8
# A face whose visible fraction is at most this is ignored.
_MIN_VISIBLE = 0.8


@TRANSFORMS.register_module()
class PasteHeads(BaseTransform):
    """Pastes shrunken heads from other images into a sample's free space.

    Nearly all small faces of a data set are in crowds, and a network learns
    to overlook the ones that are not. As many patches are random crops,
    so that a patch's edge says nothing. No face of the sample is covered.
    It follows :class:`FaceMosaic` and extends its keys. Pasted faces have no
    landmarks. After :class:`TileMosaic`, the heads come from the view's own
    images, so that no other is decoded.

    Args:
        count: The mean number of heads tried in a sample.
        sizes: The range of the root of a face's area, in output pixels. It is
            drawn log-uniformly, and a face is never enlarged.
        ground_prob: The chance that a patch gets a plain ground around it.
    """

    def __init__(
        self,
        count: float = 1.0,
        sizes: tuple[float, float] = (5, 40),
        ground_prob: float = 0.3,
    ) -> None:
        if not 0 < sizes[0] <= sizes[1]:
            raise InputError(f'sizes must be 0 < low <= high, not {sizes}')
        self.count = count
        self.sizes = sizes
        self.ground_prob = ground_prob

    def transform(self, results: dict) -> dict:
        for _ in range(np.random.poisson(2 * self.count)):
            if patch := self._crop_patch(results):
                self._paste_patch(results, *patch)
        return results

    def _crop_patch(self, results: dict) -> tuple[np.ndarray, ...] | None:
        """Return a patch, and (n, 2, 2) corners, labels and ignore flags."""
        dataset: FaceDataset = results['dataset']
        if images := results.get('decoded_images'):
            img_id = np.random.choice(list(images))
        else:
            images, img_id = dataset.images, dataset.sample_image_index()
        record = dataset.records[img_id]
        corners = record.boxes.reshape(-1, 2, 2)
        faces = corners[~record.ignored]
        if not len(faces):
            return None
        image = images[img_id]
        extent = np.array(image.shape[1::-1])
        face = faces[np.random.randint(len(faces))]
        sides = face[1] - face[0]
        size = np.exp(np.random.uniform(*np.log(self.sizes)))
        scale = min(size / np.sqrt(sides.prod()), 1)
        centre = face.mean(0)
        if np.random.random() < 0.5:
            centre = np.random.random(2) * extent
        margin = sides * np.random.uniform(*_PATCH, (2, 2)) / 2
        ends = (centre + margin * [[-1], [1]]).round().clip(0, extent)
        first, last = ends.astype(int)
        shape = ((last - first) * scale).round().astype(int)
        if (shape <= 0).any():
            return None
        # Rows are skipped down to about three for each pixel, for speed.
        step = max(int(1 / scale / 3), 1)
        last -= (last - first) % step
        start = first + step // 2
        patch = cv2.resize(
            image[start[1] : last[1] : step, start[0] : last[0] : step],
            shape.tolist(),
            interpolation=cv2.INTER_AREA,
        )
        total = (corners - first) * shape / (last - first)
        shown = total.clip(0, shape)
        area, visible = (
            np.diff(b, axis=1).prod((1, 2)) for b in (total, shown)
        )
        ignored = record.ignored | (visible <= _MIN_VISIBLE * area)
        ignored |= area < (self.sizes[0] / 2) ** 2
        labels, kept = dataset.get_labels(img_id), visible > 0
        return patch, shown[kept], labels[kept], ignored[kept]

    def _paste_patch(
        self,
        results: dict,
        patch: np.ndarray,
        corners: np.ndarray,
        labels: np.ndarray,
        ignored: np.ndarray,
    ) -> None:
        canvas, boxes = results['img'], results['gt_bboxes']
        extent = np.array(canvas.shape[1::-1])
        shape = np.array(patch.shape[1::-1])
        if (shape > extent).any():
            return
        low = np.random.randint(extent - shape + 1)
        border = np.zeros(2, int)
        if np.random.random() < self.ground_prob:
            border = (shape * (np.random.uniform(*_GROUND) - 1) // 2).astype(
                int
            )
        start, end = (low - border).clip(0), low + shape + border
        if ((boxes[:, :2] < end) & (boxes[:, 2:] > start)).all(1).any():
            return
        colour = np.random.randint(30, 226) + np.random.randint(-30, 31, 3)
        canvas[start[1] : end[1], start[0] : end[0]] = colour
        canvas[low[1] : low[1] + shape[1], low[0] : low[0] + shape[0]] = patch
        added = dict(
            gt_bboxes=(corners + low).reshape(-1, 4),
            gt_bboxes_labels=labels,
            gt_ignore_flags=ignored,
            gt_landmarks=np.nan,
        )
        for key in added.keys() & results.keys():
            old = results[key]
            new = np.full(
                (len(corners), *old.shape[1:]), added[key], old.dtype
            )
            results[key] = np.concatenate((old, new))
