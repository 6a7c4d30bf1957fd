"""Destroys the detail inside areas of an image or a video frame."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.areas import (
    SHAPES,
    Area,
    build_face_areas,
    get_window,
)
from mmfacedet.inference.anonymise.held_cells import CellCache, HeldCells
from mmfacedet.inference.anonymise.overlay import Overlay, warp_to_window
from mmfacedet.media.video.frame import Frame
from mmfacedet.structures.detections import Detections

# Cells along an area's longer side. Only each cell's mean remains, so a large
# face keeps no more detail than a small one, and none can be restored by
# sharpening. 'image' blurs what lies under its overlay.
CELLS = {'blur': 4, 'pixelate': 6, 'fill': 1, 'image': 4}
_MIN_CELL_SIZE = 4  # pixels


@dataclass(frozen=True)
class Style:
    """How faces are redacted; see ``FaceBlurrer``."""

    method: str
    shape: str
    margin: float
    overlay: Overlay | None = None

    def __post_init__(self) -> None:
        for name, choices in ('method', CELLS), ('shape', SHAPES):
            if (value := getattr(self, name)) not in choices:
                raise InputError(
                    f'{name} is one of {", ".join(choices)}, not {value!r}'
                )
        if (self.method == 'image') != (self.overlay is not None):
            raise InputError(
                '--method image and --image FILE must be given together'
            )


class _Plane(NamedTuple):
    """(h, w) or (h, w, 3) pixels, their value range, and the overlay."""

    pixels: np.ndarray
    black: int
    white: int
    overlay: np.ndarray | None


class Redactor:
    """Redacts one image, or the consecutive frames of one sequence.

    Args:
        is_sequence: Whether each face is sampled in its first frame only.
    """

    def __init__(self, style: Style, is_sequence: bool = False) -> None:
        self._style = style
        is_held = is_sequence and style.method != 'fill'
        self._cache = CellCache() if is_held else None

    def redact_image(
        self, pixels: np.ndarray, faces: Detections, regions: np.ndarray
    ) -> np.ndarray:
        """Redact (h, w, 3) BGR or (h, w, 4) BGRA uint8 in place.

        Args:
            faces: Without the margin.
            regions: (n, 4) corners of rectangles to redact as they are.

        Returns:
            (m, 4) corners around all pixels that may have changed.
        """
        overlay = self._style.overlay
        colours = overlay.colours if overlay else None
        planes = [_Plane(pixels[..., :3], 0, 255, colours)]
        if pixels.shape[2] == 4:
            opaque = np.full((1, 1), 255, np.uint8)
            planes.append(_Plane(pixels[..., 3], 255, 255, opaque))
        return self._redact_planes(planes, pixels.shape[:2], faces, regions)

    def redact_frame(
        self, frame: Frame, faces: Detections, regions: np.ndarray
    ) -> None:
        """Like :meth:`redact_image`, with boxes in ``frame.shape``."""
        overlay = self._style.overlay
        arrays = frame.get_planes()
        unit = 1 if arrays[0].dtype == np.uint8 else 4
        overlays = (
            overlay.convert_to_planes(frame.layout) if overlay else [None] * 3
        )
        planes = [
            _Plane(pixels, black * unit, 256 * unit - 1, overlay_pixels)
            for pixels, black, overlay_pixels in zip(
                arrays, (16, 128, 128), overlays, strict=True
            )
        ]
        self._redact_planes(planes, frame.shape, faces, regions)

    def _redact_planes(
        self,
        planes: list[_Plane],
        shape: tuple[int, ...],
        faces: Detections,
        regions: np.ndarray,
    ) -> np.ndarray:
        style = self._style
        areas = build_face_areas(
            faces.boxes, faces.track_ids, style.shape, style.margin
        )
        areas += [Area(box, is_face=False) for box in regions]
        held_cells = (
            self._cache.match_areas(areas, shape)
            if self._cache
            else [None] * len(areas)
        )
        changed = [area.get_outer_box() for area in areas]
        scales = [
            np.tile(np.divide(plane.pixels.shape[:2], shape)[::-1], 2)
            for plane in planes
        ]
        for area, held in zip(areas, held_cells, strict=True):
            for index, plane in enumerate(planes):
                self._redact_area(plane, index, scales[index], area, held)
        # Afterwards, so that no neighbour blurs an overlay.
        for area in areas:
            if style.overlay and area.is_face:
                box = style.overlay.compute_box(area)
                changed.append(box)
                for plane, scale in zip(planes, scales, strict=True):
                    scaled = area._replace(box=area.box * scale)
                    _paste_overlay(plane, style.overlay, box * scale, scaled)
        return np.reshape(changed, (-1, 4))

    def _redact_area(
        self,
        plane: _Plane,
        plane_index: int,
        scale: np.ndarray,
        area: Area,
        held: HeldCells | None,
    ) -> None:
        """``scale`` maps (4,) displayed corners to the plane's elements."""
        method, box = self._style.method, area.get_outer_box()
        window = get_window(box * scale, plane.pixels.shape)
        if window is None:
            return
        region = plane.pixels[window]
        if method == 'fill':
            patch = np.full(region.shape, plane.black, region.dtype)
        else:
            if held and plane_index in held.planes:
                cells = held.adapt_cells(plane_index, plane.pixels)
            else:
                cell_size = max(
                    (box[2:] - box[:2]).max() / CELLS[method], _MIN_CELL_SIZE
                )
                cells = _average_cells(region, cell_size * scale[:2])
                if held:
                    held.store_cells(plane_index, plane.pixels, cells)
            patch = _enlarge_cells(cells, region, plane.white, method)
        _paste_in_area(
            region, patch, area._replace(box=area.box * scale), window
        )


def _average_cells(region: np.ndarray, cell_size: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, channels) float32 means of a cell grid."""
    grid = np.rint(region.shape[1::-1] / cell_size).clip(1).astype(int)
    means = cv2.resize(region, grid.tolist(), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(means).astype(np.float32)


def _enlarge_cells(
    cells: np.ndarray, region: np.ndarray, white: int, method: str
) -> np.ndarray:
    """Return the cells in the shape and the type of ``region``."""
    interpolation = cv2.INTER_NEAREST
    if method != 'pixelate':
        # Linear interpolation alone shows a cross at each cell's centre.
        cells = cv2.resize(
            cells, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC
        )
        interpolation = cv2.INTER_LINEAR
    cells = np.rint(cells).clip(0, white).astype(region.dtype)
    return cv2.resize(cells, region.shape[1::-1], interpolation=interpolation)


def _paste_overlay(
    plane: _Plane, overlay: Overlay, box: np.ndarray, area: Area
) -> None:
    """Paste at (4,) corners; an opaque overlay is cropped to ``area``."""
    assert plane.overlay is not None
    bounds = area.get_outer_box() if overlay.opacity is None else box
    if window := get_window(bounds, plane.pixels.shape):
        region = plane.pixels[window]
        patch = warp_to_window(plane.overlay, box, window)
        if overlay.opacity is None:
            _paste_in_area(region, patch, area, window)
        else:
            _blend(region, patch, warp_to_window(overlay.opacity, box, window))


def _paste_in_area(
    region: np.ndarray,
    patch: np.ndarray,
    area: Area,
    window: tuple[slice, slice],
) -> None:
    if area.is_ellipse:
        _blend(region, patch, area.compute_opacity(window))
    else:
        region[:] = patch


def _blend(region: np.ndarray, patch: np.ndarray, opacity: np.ndarray) -> None:
    """Composite ``patch`` on ``region`` in place, by (h, w) float32."""
    if region.dtype == np.uint8:
        region[:] = cv2.blendLinear(patch, region, opacity, 1 - opacity)
    else:  # OpenCV has no 16-bit blend.
        region[:] = np.rint(patch * opacity + region * (1 - opacity))
