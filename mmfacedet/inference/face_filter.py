"""Selects detections by size, position and count."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mmfacedet.errors import InputError
from mmfacedet.structures.detections import Detections

_Detections = TypeVar('_Detections', bound=Detections)
_MAX_COORDINATE = 10**7


@dataclass(frozen=True)
class FaceFilter:
    """The arguments of :class:`FaceDetector` that have the same names."""

    min_face_size: float = 0
    max_faces: int | None = None
    regions: Sequence[ArrayLike] = ()

    def __post_init__(self) -> None:
        size, count = self.min_face_size, self.max_faces
        if not (isinstance(size, Real) and size >= 0):
            raise InputError(
                f'min_face_size must be 0 or more pixels, not {size!r}'
            )
        if not (count is None or (isinstance(count, Integral) and count > 0)):
            raise InputError(
                f'max_faces must be a positive integer, not {count!r}'
            )
        for region in self.regions:
            _convert_to_polygon(region)

    def select_faces(
        self, detections: _Detections, image_shape: tuple[int, ...]
    ) -> _Detections:
        """Filter the detections of an image of (height, width, ...)."""
        selected = detections.get_long_sides() >= self.min_face_size
        if polygons := self.get_polygons(image_shape):
            centres = detections.boxes.reshape(-1, 2, 2).mean(1)
            for index, centre in enumerate(centres.tolist()):
                selected[index] &= any(
                    cv2.pointPolygonTest(polygon, centre, False) >= 0
                    for polygon in polygons
                )
        detections = detections[selected]
        if self.max_faces is None:
            return detections
        order = np.argsort(-detections.get_long_sides(), kind='stable')
        return detections[order[: self.max_faces]]

    def get_polygons(self, image_shape: tuple[int, ...]) -> list[np.ndarray]:
        """Return each region as (k, 2) float32 x, y in the image's pixels."""
        size = np.array(image_shape[1::-1], np.float32)
        return [
            polygon * size if polygon.max() <= 1 else polygon
            for polygon in map(_convert_to_polygon, self.regions)
        ]


def _convert_to_polygon(region: ArrayLike) -> np.ndarray:
    """Return (k, 2) float32 vertices; two points are a rectangle's corners."""
    try:
        points = np.array(region, np.float32).reshape(-1, 2)
    except (TypeError, ValueError):
        points = np.zeros((0, 2), np.float32)
    if len(points) == 2:
        (x1, y1), (x2, y2) = points
        points = np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])
    if (
        len(points) < 3
        or not (abs(points) < _MAX_COORDINATE).all()
        or not cv2.contourArea(cv2.convexHull(points))
    ):
        raise InputError(
            'Each region is a rectangle x1,y1,x2,y2 or the x,y vertices of a '
            f'polygon, and must have an area, unlike {region!r:.100}'
        )
    return points
