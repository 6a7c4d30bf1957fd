"""One frame of a video, as a BGR image or as the planes that are stored."""

from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

# A frame's colour-space tag, by the name that PyAV's converter gives it.
_MATRICES = {1: 'ITU709', 4: 'FCC', 7: 'SMPTE240M', 9: 'BT2020'}


class Layout(NamedTuple):
    """The geometry and pixel format of a frame.

    Attributes:
        template: An empty frame with the stored size, an encodable pixel
            format and the colour tags.
        matrix: FFmpeg's display matrix, nine integers, or None.
        sample_aspect_ratio: A stored pixel's width over its height.
    """

    template: av.VideoFrame
    matrix: list[int] | None
    sample_aspect_ratio: Fraction

    @property
    def display_size(self) -> tuple[int, int]:
        """Width and height in square pixels, before rotation.

        One side is enlarged, so that no detail is lost.
        """
        ratio = self.sample_aspect_ratio
        return (
            round(self.template.width * max(ratio, 1)),
            round(self.template.height / min(ratio, 1)),
        )

    def apply_orientation(self, stored: np.ndarray) -> np.ndarray:
        """View an (h, w, ...) array with the display matrix applied."""
        if not self.matrix:
            return stored
        # A player shows (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = self.matrix[:5]
        if abs(b) > abs(a):
            stored, a, d = stored.swapaxes(0, 1), c, b
        return stored[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]

    def convert_to_image(self, pixels: av.VideoFrame) -> np.ndarray:
        """Return a new (h, w, 3) uint8 BGR array, as a player shows it."""
        converted = VideoReformatter().reformat(
            pixels, *self.display_size, 'bgr24', threads=1
        )
        oriented = self.apply_orientation(converted.to_ndarray())
        if converted is pixels:
            return oriented.copy()
        return np.ascontiguousarray(oriented)


class Frame:
    """One frame, which can be changed before it is written.

    Attributes:
        index: Counted from 0.
        time: Seconds since the first frame.
        pts, duration: On the video's timeline, in units of its time base.
        shape: The height and width of :meth:`to_bgr`.
        pixels: The current content. It may belong to the decoder.
    """

    def __init__(
        self,
        layout: Layout,
        decoded: av.VideoFrame,
        index: int,
        time: float,
        pts: int,
        duration: int,
    ) -> None:
        self.layout, self.index, self.time = layout, index, time
        self.pts, self.duration = pts, duration
        unallocated = np.broadcast_to(0, layout.display_size[::-1])
        self.shape = layout.apply_orientation(unallocated).shape
        self.pixels, self._is_writable = _composite_on_black(decoded), False

    def to_bgr(self) -> np.ndarray:
        """Return a new (h, w, 3) uint8 BGR array, as a player shows it."""
        return self.layout.convert_to_image(self.pixels)

    def replace(self, image: np.ndarray) -> None:
        """Replace the content by an array like that of :meth:`to_bgr`."""
        stored = np.empty((*self.layout.display_size[::-1], 3), np.uint8)
        self.layout.apply_orientation(stored)[:] = image
        self.pixels = av.VideoFrame.from_numpy_buffer(stored, 'bgr24')
        self._is_writable = False

    def get_planes(self) -> list[np.ndarray]:
        """Return oriented, writable views of Y, U and V, uint8 or uint16.

        They have the stored resolution. Changing them leaves the other
        pixels' colours and depth untouched.
        """
        planes = _view_planes(self._make_writable())
        return [self.layout.apply_orientation(plane) for plane in planes]

    def render(self, layout: Layout) -> av.VideoFrame:
        """Return the content in ``layout``, without any side data.

        A frame of another aspect ratio is letterboxed, not stretched.
        """
        if layout is self.layout:
            return self._make_writable()
        canvas = allocate_frame(layout.template)
        planes = _view_planes(canvas)
        unit = 1 if planes[0].dtype == np.uint8 else 4
        black = 0 if canvas.color_range == ColorRange.JPEG else 16
        extent = np.divide(self.layout.display_size, layout.display_size)
        canvas_size = np.array((canvas.width, canvas.height))
        # Even, for subsampled chroma.
        margins = (canvas_size * (1 - extent / extent.max()) / 4).round() * 2
        margins = np.minimum(margins, (canvas_size - 1) // 4 * 2).astype(int)
        size = (canvas_size - 2 * margins).tolist()
        fitted = _view_planes(_convert_frame(self.pixels, canvas, *size))
        for plane, content, level in zip(
            planes, fitted, (black, 128, 128), strict=True
        ):
            height, width = content.shape
            top, left = np.subtract(plane.shape, content.shape) // 2
            plane[:] = level * unit
            plane[top : top + height, left : left + width] = content
        return canvas

    def _make_writable(self) -> av.VideoFrame:
        if not self._is_writable:
            # A copy, since the decoder predicts later frames from its own.
            copy = allocate_frame(self.layout.template)
            converted = _convert_frame(
                self.pixels, copy, copy.width, copy.height
            )
            for target, source in zip(
                _view_planes(copy), _view_planes(converted), strict=True
            ):
                target[:] = source
            self.pixels, self._is_writable = copy, True
        return self.pixels


def allocate_frame(
    like: av.VideoFrame,
    size: tuple[int, int] | None = None,
    max_bits: int = 10,
) -> av.VideoFrame:
    """Allocate a frame like this one, in a format that all encoders take."""
    width, height = size or (like.width, like.height)
    # Subsampled chroma needs even sides.
    sampling = '444' if width % 2 or height % 2 else '420'
    depth = '10le' if min(like.format.components[0].bits, max_bits) > 8 else ''
    new = av.VideoFrame(width, height, f'yuv{sampling}p{depth}')
    new.color_primaries, new.color_trc = like.color_primaries, like.color_trc
    if like.format.is_rgb or like.format.has_palette:
        new.colorspace, new.color_range = 1, ColorRange.MPEG  # BT.709
    else:
        new.colorspace, new.color_range = like.colorspace, like.color_range
    return new


def _convert_frame(
    pixels: av.VideoFrame, like: av.VideoFrame, width: int, height: int
) -> av.VideoFrame:
    """Scale, and convert to the pixel format and colour space of ``like``."""
    return VideoReformatter().reformat(
        pixels,
        width,
        height,
        like.format.name,
        dst_colorspace=Colorspace[_MATRICES.get(like.colorspace, 'ITU601')],
        dst_color_range=like.color_range,
        threads=1,
    )


def _view_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    dtype = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    planes: tuple[Any, ...] = frame.planes
    return [
        np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in planes
    ]


def _composite_on_black(decoded: av.VideoFrame) -> av.VideoFrame:
    """Apply the alpha plane. Dropping it would reveal the masked pixels."""
    if not any(part.is_alpha for part in decoded.format.components):
        return decoded
    pixels = decoded.to_ndarray(format='bgra')
    if pixels[..., 3].min() == 255:
        return decoded
    visible = pixels[..., :3].astype(np.uint16) * pixels[..., 3:] // 255
    return av.VideoFrame.from_ndarray(visible.astype(np.uint8), 'bgr24')
