"""Decodes one video stream, and counts the packets that yield no frame."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.media.video.container import read_cropping
from mmfacedet.media.video.filters import FilterChain
from mmfacedet.media.video.frame import Layout, allocate_frame
from mmfacedet.media.video.packet_index import stores_pts

# Twice 8K. FFmpeg rejects a larger frame before it allocates one.
MAX_FRAME_PIXELS = 70_000_000
# A decoder reorders at most 16 frames, each of which may be two packets. After
# a longer run of packets without a frame, those packets are lost.
_MAX_DELAY_PACKETS = 34


class DecodedFrame(NamedTuple):
    """A cropped frame, with its timestamp in the stream's time base."""

    pts: int | None
    pixels: av.VideoFrame
    sample_aspect_ratio: Fraction


class VideoDecoder:
    """Decodes past invalid packets.

    Attributes:
        leading_count: Packets lost before the first frame. A clip that starts
            between two keyframes has some.
        lost_count: Packets lost after it.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self._context = _create_context(stream)
        self._cropping = read_cropping(stream)
        self._has_pts = stores_pts(stream.container)
        # The container's ratio, if it overrides that of the bitstream.
        ratio = stream.sample_aspect_ratio
        is_override = ratio != stream.codec_context.sample_aspect_ratio
        self._container_ratio = ratio if is_override else None
        self.leading_count = self.lost_count = 0

    def decode(self, packets: Iterable[av.Packet]) -> Iterator[DecodedFrame]:
        # PyAV's frames have no aspect ratio, and the context's ratio is that
        # of the last packet, which is ahead of the reordered frames.
        ratios: dict[int | None, Fraction] = {}
        has_frames, pending_count, error_count = False, 0, 0
        for packet in packets:
            try:
                frames = self._context.decode(packet)
            except av.FFmpegError:
                frames = []
                error_count += 1
            ratio = ratios[packet.pts] = self._get_aspect_ratio()
            pending_count += not packet.is_discard
            if packet.size and not frames:
                continue
            is_stalled = pending_count > _MAX_DELAY_PACKETS
            lost_count = pending_count - 1 if is_stalled else error_count
            if has_frames:
                self.lost_count += lost_count
            else:
                self.leading_count += lost_count
            has_frames, pending_count, error_count = True, 0, 0
            for frame in frames:
                frame.time_base = packet.time_base
                yield DecodedFrame(
                    frame.pts if self._has_pts else frame.dts,
                    self._crop_frame(frame),
                    ratios.pop(frame.pts, ratio),
                )

    def _get_aspect_ratio(self) -> Fraction:
        ratio = self._container_ratio or self._context.sample_aspect_ratio
        return to_fraction(ratio or 1)

    def _crop_frame(self, frame: av.VideoFrame) -> av.VideoFrame:
        if not any(self._cropping):
            return frame
        left, right, top, bottom = self._cropping
        crop = f'crop=iw-{left + right}:ih-{top + bottom}:{left}:{top}:exact=1'
        return FilterChain(frame, crop).push(frame)[0]


def get_layout(
    decoded: DecodedFrame, previous: Layout | None, path: Path
) -> Layout:
    """Return ``previous`` itself while the geometry is unchanged."""
    _, pixels, ratio = decoded
    if previous is None:
        data = pixels.side_data.get('DISPLAYMATRIX')
        matrix = data and np.frombuffer(data, np.int32).tolist()
    elif (pixels.width, pixels.height, ratio) == (
        previous.template.width,
        previous.template.height,
        previous.sample_aspect_ratio,
    ):
        return previous
    else:
        matrix = previous.matrix
    layout = Layout(allocate_frame(pixels), matrix, ratio)
    check_frame_size(*layout.display_size, path)
    return layout


def check_frame_size(width: int, height: int, path: Path) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise InputError(
            f'{path}: frames of {width} x {height} are past the limit of '
            f'{MAX_FRAME_PIXELS:,} pixels'
        )


def to_fraction(value: Any) -> Fraction:
    """Convert PyAV's rational type, which differs between its releases."""
    return Fraction(value.numerator, value.denominator)


def _create_context(stream: av.VideoStream) -> av.VideoCodecContext:
    context: Any = stream.codec_context
    # FFmpeg's own VP8 and VP9 decoders ignore the alpha plane.
    if 'alpha_mode' in map(str.lower, stream.metadata):
        library = dict(vp8='libvpx', vp9='libvpx-vp9').get(context.name)
        if library:
            context = av.CodecContext.create(library, 'r')
    context.options = dict(max_pixels=str(MAX_FRAME_PIXELS))
    return context
