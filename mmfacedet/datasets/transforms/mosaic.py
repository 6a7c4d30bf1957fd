"""The training view: mosaic, zoom, shift and flip in one resampling."""

from typing import NamedTuple

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmyolo.registry import TRANSFORMS

from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.errors import InputError
from mmfacedet.media.letterbox import PAD_VALUE, SIZE_DIVISOR
from mmfacedet.structures.landmarks import LANDMARKS, MIRRORED

# Below this scale, bilinear sampling skips pixels outright.
_ALIASING_SCALE = 0.4
_NO_LANDMARKS = np.empty((0, LANDMARKS, 2), np.float32)


class _Cell(NamedTuple):
    """The part of the output that one image may fill; all are (x, y).

    The image point ``image_anchor``, in fractions of its size, maps to
    ``anchor``. ``low``, ``high`` and ``anchor`` are in output pixels.
    """

    low: np.ndarray
    high: np.ndarray
    anchor: np.ndarray
    image_anchor: np.ndarray


@TRANSFORMS.register_module()
class FaceMosaic(BaseTransform):
    """Loads one image or four and draws them straight into a square.

    The views are those of MMYOLO's ``Mosaic``, ``YOLOv5RandomAffine`` without
    rotation or shear, and ``RandomFlip``, but only visible pixels are
    resampled, once. A face that is too small or mostly cropped becomes an
    ignored face; MMYOLO would train it as background.

    It is the first step of a :class:`FaceDataset`'s pipeline, and adds
    ``img``, ``gt_bboxes`` ((n, 4) corners in output pixels),
    ``gt_bboxes_labels`` and ``gt_ignore_flags``. If the data set has
    landmarks, it adds ``gt_landmarks``: (n, 5, 2), NaN where out of view.

    Args:
        size: The side of the output, in pixels.
        long_side: An image's longer side at zoom 1; by default ``size``. With
            a smaller ``size``, crops are cheaper and faces stay as large.
        zoom: The range of the uniform zoom.
        shift: The largest shift, as a fraction of ``size``.
        mosaic_prob: The chance of four images rather than one.
        focus_prob: The chance that an image is moved so that one of its
            faces shows. Small crops would often be empty without it. If it is
            above 0, the other images show any part, so that a small crop
            meets all of the background.
        flip_prob: The chance of a horizontal flip.
        min_side: Faces need both sides longer than this, in output pixels.
        min_visible: A face's visible area must exceed this fraction.
        face_sizes: The range, in output pixels, of the face that
            ``focus_prob`` picks. Its image is scaled, in place of ``zoom``,
            so that the root of the face's area is log-uniform in as much of
            the range as ``face_zoom`` and the room allow. This is
            PyramidBox's data-anchor-sampling without its steps.
        face_zoom: The range of that scale, from original pixels.
        stretch: The largest factor by which the aspect ratio changes.
        antialias: Smooth an image that shrinks a lot.
    """

    def __init__(
        self,
        size: int = 640,
        long_side: int | None = None,
        zoom: tuple[float, float] = (0.5, 1.5),
        shift: float = 0.1,
        mosaic_prob: float = 0.5,
        focus_prob: float = 0.0,
        flip_prob: float = 0.5,
        min_side: float = 2.0,
        min_visible: float = 0.1,
        face_sizes: tuple[float, float] | None = None,
        face_zoom: tuple[float, float] = (0.2, 2.0),
        stretch: float = 1.0,
        antialias: bool = False,
    ) -> None:
        if not isinstance(size, int) or size <= 0 or size % SIZE_DIVISOR:
            raise InputError(
                f'size must be one multiple of {SIZE_DIVISOR}, not {size}'
            )
        for name, span in ('face_sizes', face_sizes), ('face_zoom', face_zoom):
            if span is not None and not 0 < span[0] <= span[1]:
                raise InputError(f'{name} must be 0 < low <= high, not {span}')
        if stretch < 1:
            raise InputError(f'stretch must be at least 1, not {stretch}')
        self.size = size
        self.long_side = long_side or size
        self.zoom = zoom
        self.shift = shift
        self.mosaic_prob = mosaic_prob
        self.focus_prob = focus_prob
        self.flip_prob = flip_prob
        self.min_side = min_side
        self.min_visible = min_visible
        self.face_sizes = face_sizes
        self.face_zoom = face_zoom
        self.stretch = stretch
        self.antialias = antialias

    def transform(self, results: dict) -> dict:
        dataset = results['dataset']
        zoom = np.random.uniform(*self.zoom)
        cells = self._sample_cells(zoom)
        ids = [dataset.sample_image_index() for _ in cells[1:]]
        ids.insert(np.random.randint(len(cells)), results['img_id'])

        canvas = np.full((self.size, self.size, 3), PAD_VALUE, np.uint8)
        tiles = [
            self._draw_cell(canvas, cell, dataset, img_id, zoom)
            for cell, img_id in zip(cells, ids, strict=True)
        ]
        boxes, labels, ignored, points = map(
            np.concatenate, zip(*tiles, strict=True)
        )
        if np.random.random() < self.flip_prob:
            cv2.flip(canvas, 1, dst=canvas)
            boxes[:, [0, 2]] = self.size - boxes[:, [2, 0]]
            points = points[:, MIRRORED]
            points[..., 0] = self.size - points[..., 0]
        if 'gt_landmarks' in results:
            results['gt_landmarks'] = points.astype(np.float32)
        results.update(
            img=canvas,
            img_shape=canvas.shape[:2],
            gt_bboxes=boxes.astype(np.float32),
            gt_bboxes_labels=labels,
            gt_ignore_flags=ignored,
        )
        return results

    def _sample_cells(self, zoom: float) -> list[_Cell]:
        start, end = np.zeros(2), np.full(2, self.size)
        anchor = (
            0.5 + np.random.uniform(-self.shift, self.shift, 2)
        ) * self.size
        if np.random.random() >= self.mosaic_prob:
            return [_Cell(start, end, anchor, np.full(2, 0.5))]
        anchor = (
            anchor + np.random.uniform(-0.5, 0.5, 2) * zoom * end
        ).round()
        boundary = anchor.clip(0, self.size)
        return [
            _Cell(
                np.where(g, start, boundary),
                np.where(g, boundary, end),
                anchor,
                g,
            )
            for g in np.array([[1, 1], [0, 1], [1, 0], [0, 0]])
            if np.where(g, boundary > start, boundary < end).all()
        ]

    def _draw_cell(
        self,
        canvas: np.ndarray,
        cell: _Cell,
        dataset: FaceDataset,
        img_id: int,
        zoom: float,
    ) -> tuple[np.ndarray, ...]:
        """Paint one image; return boxes, labels, ignore flags, landmarks."""
        labels = dataset.get_labels(img_id)
        image, record = dataset.images[img_id], dataset.records[img_id]
        extent = np.array(image.shape[1::-1])
        aspect = self._sample_aspect()
        scale = zoom * self.long_side / extent.max() * aspect
        origin = cell.anchor - cell.image_anchor * extent * scale
        faces = record.boxes[~record.ignored]
        if len(faces) and np.random.random() < self.focus_prob:
            face = faces[np.random.randint(len(faces))].reshape(2, 2)
            if self.face_sizes:
                scale = (
                    self._sample_face_scale(face, self.face_sizes, cell)
                    * aspect
                )
            origin = _sample_image_origin(face * scale, extent * scale, cell)
        elif self.focus_prob:
            start, end = cell.low, cell.high - extent * scale
            origin = start + np.random.random(2) * (end - start)

        low = np.maximum(cell.low, origin).round().astype(int)
        high = np.minimum(cell.high, origin + extent * scale).round()
        high = high.astype(int)
        first = ((low - origin) / scale).round().clip(0, extent).astype(int)
        last = ((high - origin) / scale).round().clip(0, extent).astype(int)
        if (high <= low).any() or (last <= first).any():
            return (
                record.boxes[:0],
                labels[:0],
                record.ignored[:0],
                _NO_LANDMARKS,
            )
        source = image[first[1] : last[1], first[0] : last[0]]
        if self.antialias and scale.max() < _ALIASING_SCALE:
            # Halving this averages four samples for each pixel.
            source = cv2.resize(source, (2 * (high - low)).tolist())
        cv2.resize(
            source,
            (high - low).tolist(),
            dst=canvas[low[1] : high[1], low[0] : high[0]],
        )

        # Boxes follow the rounded rectangles, so they are exact.
        factor = (high - low) / (last - first)
        total = (record.boxes.reshape(-1, 2, 2) - first) * factor + low
        visible = total.clip(low, high)
        sides = visible[:, 1] - visible[:, 0]
        area = (total[:, 1] - total[:, 0]).prod(1)
        ignored = (
            record.ignored
            | (sides.min(1) <= self.min_side)
            | (sides.prod(1) <= self.min_visible * area)
        )
        inside = ((total[:, 1] > low) & (total[:, 0] < high)).all(1)
        points = _NO_LANDMARKS
        if record.landmarks is not None:
            points = (record.landmarks[inside] - first) * factor + low
            points[((points < low) | (points > high)).any(2)] = np.nan
        boxes = visible[inside].reshape(-1, 4)
        return boxes, labels[inside], ignored[inside], points

    def _sample_aspect(self) -> np.ndarray:
        """Draw x and y factors whose product is 1."""
        if self.stretch == 1:
            return np.ones(2)
        factor = self.stretch ** np.random.uniform(-0.5, 0.5)
        return np.array([factor, 1 / factor])

    def _sample_face_scale(
        self, face: np.ndarray, sizes: tuple[float, float], cell: _Cell
    ) -> float:
        """Draw the scale of the image whose face has these (2, 2) corners."""
        sides = face[1] - face[0]
        target_zoom = np.divide(sizes, np.sqrt(sides.prod()))
        fitting = ((cell.high - cell.low) / sides).min()
        limits = np.minimum(target_zoom, fitting).clip(*self.face_zoom)
        return float(np.exp(np.random.uniform(*np.log(limits))))


def _sample_image_origin(
    face: np.ndarray, extent: np.ndarray, cell: _Cell
) -> np.ndarray:
    """Position an image so that it shows a face and fills most of the cell.

    ``face`` is (2, 2) corners and ``extent`` the image's (w, h), both zoomed.
    """
    to_low, to_high = cell.low - face[0], cell.high - face[1]
    origin = to_low + np.random.random(2) * (to_high - to_low)
    flush = np.stack((cell.low, cell.high - extent))
    return origin.clip(flush.min(0), flush.max(0))
