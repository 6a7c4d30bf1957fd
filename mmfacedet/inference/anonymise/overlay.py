"""The image that ``--method image`` pastes over each face."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from mmfacedet.inference.anonymise.areas import Area
from mmfacedet.media.pages import read_pages
from mmfacedet.media.video.frame import Frame, Layout, allocate_frame

_MAX_SIDE = 1024  # pixels


class Overlay:
    """The first page of an image file.

    Attributes:
        colours: (h, w, 3) uint8 BGR.
        opacity: (h, w) float32 from 0 to 1, or None if it is opaque.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        pixels = read_pages(self.path).pixels[0]
        factor = min(_MAX_SIDE / max(pixels.shape), 1)
        pixels = _shrink(pixels, np.multiply(pixels.shape[1::-1], factor))
        self.colours = np.ascontiguousarray(pixels[..., :3])
        self.opacity = None
        if pixels.shape[2] == 4:
            self.opacity = pixels[..., 3].astype(np.float32) / 255
        self._layout: Layout | None = None
        self._planes: list[np.ndarray] = []

    def convert_to_planes(self, layout: Layout) -> list[np.ndarray]:
        """Return Y, U and V in the depth and colour space of a video."""
        if layout is not self._layout:
            template = allocate_frame(
                layout.template, self.colours.shape[1::-1]
            )
            pixels = av.VideoFrame.from_ndarray(self.colours, 'bgr24')
            upright = Layout(template, None, Fraction(1))
            planes = Frame(upright, pixels, 0, 0, 0, 0).get_planes()
            self._layout, self._planes = layout, [p.copy() for p in planes]
        return self._planes

    def compute_box(self, area: Area) -> np.ndarray:
        """Return (4,) corners of the image over an area, with its own ratio.

        An opaque image covers the area. One with transparency gets the longer
        side of the area, since it has an outline of its own.
        """
        box, size = area.get_outer_box(), np.array(self.colours.shape[1::-1])
        sides = box[2:] - box[:2]
        if self.opacity is None:
            half_size = size * (sides / size).max() / 2
        else:
            half_size = size * sides.max() / size.max() / 2
        centre = (box[:2] + box[2:]) / 2
        return np.r_[centre - half_size, centre + half_size]


def warp_to_window(
    image: np.ndarray, box: np.ndarray, window: tuple[slice, slice]
) -> np.ndarray:
    """Scale an image to (4,) corners, and return the part in a window."""
    sides = np.maximum(box[2:] - box[:2], 1e-3)
    image = _shrink(image, sides)
    scale = sides / image.shape[1::-1]
    rows, columns = window
    shift = box[:2] - (columns.start, rows.start) + (scale - 1) / 2
    return cv2.warpAffine(
        image,
        np.c_[np.diag(scale), shift],
        (columns.stop - columns.start, rows.stop - rows.start),
        borderMode=cv2.BORDER_REPLICATE,
    )


def _shrink(image: np.ndarray, max_size: np.ndarray) -> np.ndarray:
    size = np.rint(max_size).clip(1, image.shape[1::-1]).astype(int)
    return cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
