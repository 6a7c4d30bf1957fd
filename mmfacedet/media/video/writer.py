"""Writes a video's frames again, with its timing, rotation and audio.

Nothing else is copied: no tags, chapters, subtitles, data tracks, cover images
or further video tracks::

    def draw_frames(video):
        for frame in video:
            frame.replace(draw(frame.to_bgr()))
            yield frame

    with Video('in.mp4') as video:
        write_video(video, draw_frames(video), 'out.mp4')
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from mmfacedet.errors import InputError
from mmfacedet.media.video.audio import AudioRemuxer, AudioSummary
from mmfacedet.media.video.container import open_container
from mmfacedet.media.video.decoder import to_fraction
from mmfacedet.media.video.frame import Frame, Layout, allocate_frame
from mmfacedet.media.video.live import LiveVideo
from mmfacedet.media.video.packet_index import index_packets
from mmfacedet.media.video.reader import Video

MUXERS = {
    '.mp4': 'mp4',
    '.m4v': 'mp4',
    '.mov': 'mov',
    '.mkv': 'matroska',
    '.webm': 'webm',
    '.avi': 'avi',
}
H264 = 'libx264', {'crf': '20', 'preset': 'veryfast'}
_VP9 = 'libvpx-vp9', {'crf': '28', 'b': '0', 'deadline': 'realtime'}
# A higher rate that FFmpeg guesses is a time base, not a frame rate.
_MAX_FRAME_RATE = 240
# Seconds by which a stream of the output may be shorter than the input's.
_DURATION_TOLERANCE = 0.25


def get_output_suffix(source: Path) -> str:
    """Return the source's suffix if it can be written, or else ``.mp4``."""
    return source.suffix if source.suffix.lower() in MUXERS else '.mp4'


def select_muxer(video: Video | LiveVideo, target: Path) -> str:
    """Return FFmpeg's format for the target, if that can hold the video."""
    muxer = MUXERS.get(target.suffix.lower())
    if muxer is None:
        raise InputError(
            f'{target}: a video is written as one of {", ".join(MUXERS)}'
        )
    if muxer == 'avi' and video.layout.matrix:
        raise InputError(f'{target}: AVI cannot keep the rotation; use .mp4')
    if muxer == 'avi' and isinstance(video, LiveVideo):
        raise InputError(f'{target}: AVI cannot hold dropped frames; use .mp4')
    return muxer


def write_video(
    video: Video | LiveVideo,
    frames: Iterable[Frame],
    target: str | Path,
    audio: bool = True,
) -> None:
    """Encode ``frames``, which come from ``video``, by the target's suffix.

    Live video has no audio, and nothing to compare the output with.

    Raises:
        InputError: If encoding fails, or the result has fewer frames, a
            shorter duration or less audio than ``video``.
    """
    target = Path(target)
    muxer = select_muxer(video, target)
    # In AVI, audio that starts before 0 would delay all but the first frame.
    options = dict(avoid_negative_ts='disabled') if muxer == 'avi' else {}
    try:
        with av.open(f'file:{target}', 'w', muxer, options) as output:
            encoder = _VideoEncoder(video, output)
            if isinstance(video, LiveVideo):
                for frame in frames:
                    encoder.write(frame)
                encoder.flush()
                return
            with AudioRemuxer(video, output, audio) as remuxer:
                for frame in frames:
                    encoder.write(frame)
                    remuxer.write_until(float(frame.pts * video.time_base))
                encoder.flush()
                remuxer.write_until(math.inf)
    except av.FFmpegError as error:
        raise InputError(
            f'{video.path}: cannot be written as {target.suffix}: '
            f'{error.strerror}'
        ) from error
    _verify_output(video, remuxer.summaries, target)


class _VideoEncoder:
    """Adds the video stream to ``output``, and encodes frames into it."""

    def __init__(
        self, video: Video | LiveVideo, output: OutputContainer
    ) -> None:
        muxer = output.format.name
        codec, options = _VP9 if muxer == 'webm' else H264
        layout, rate, time_base = video.layout, video.rate, video.time_base
        if muxer == 'avi' and isinstance(video, Video):
            # AVI has a constant rate. Pauses lower the average, not the guess.
            guessed_rate = to_fraction(video.stream.guessed_rate or 0)
            if rate < guessed_rate <= _MAX_FRAME_RATE:
                rate = guessed_rate
            options, time_base = {**options, 'bf': '0'}, 1 / rate
        if muxer == 'webm':
            layout = _convert_layout_for_vp9(layout)
        self._output, self._layout, self._time_base = output, layout, time_base
        self._scale, self._pts = video.time_base / time_base, -1
        self._durations: dict[int | None, int] = {}
        self._stream = output.add_stream(codec, rate, dict(options))
        context, template = self._stream.codec_context, layout.template
        context.width, context.height = template.width, template.height
        context.pix_fmt = template.format.name
        for tag in 'colorspace', 'color_range', 'color_primaries', 'color_trc':
            setattr(context, tag, getattr(template, tag))
        self._stream.time_base = context.time_base = time_base
        context.thread_type = 'FRAME'
        context.sample_aspect_ratio = layout.sample_aspect_ratio
        self._stream.set_display_matrix(layout.matrix)

    def write(self, frame: Frame) -> None:
        pixels = frame.render(self._layout)
        self._pts = max(round(frame.pts * self._scale), self._pts + 1)
        pixels.pts, pixels.time_base = self._pts, self._time_base
        self._durations[self._pts] = round(frame.duration * self._scale)
        self._mux_packets(self._stream.encode(pixels))

    def flush(self) -> None:
        self._mux_packets(self._stream.encode())

    def _mux_packets(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            # The encoder drops durations, and the last frame needs its own.
            packet.duration = self._durations.pop(packet.pts, 0)
            self._output.mux(packet)


def _convert_layout_for_vp9(layout: Layout) -> Layout:
    """VP9 stores no aspect ratio, and PyAV's libvpx encodes only 8 bits."""
    size = None
    if layout.sample_aspect_ratio != 1:
        width, height = layout.display_size
        size = width + width % 2, height + height % 2
    template = allocate_frame(layout.template, size, max_bits=8)
    if size is None and template.format.name == layout.template.format.name:
        return layout
    return Layout(template, layout.matrix, Fraction(1))


def _verify_output(
    video: Video, summaries: list[AudioSummary], path: Path
) -> None:
    """Read the output's packets, and compare them with the input's."""

    def check_shortfall(
        quantity: str,
        actual: float,
        expected: float,
        tolerance: float = _DURATION_TOLERANCE,
    ) -> None:
        if actual < expected - tolerance:
            raise InputError(
                f'{video.path}: the output would be incomplete: its '
                f'{quantity} is {actual:g} instead of {expected:g}'
            )

    with open_container(path) as container:
        indexes = index_packets(container)
    check_shortfall('stream count', len(indexes), 1 + len(summaries), 0)
    frames = indexes[0]
    check_shortfall('frame count', len(frames.dts), video.decoded_count, 0)
    # The last frame's duration is an estimate in some containers.
    tolerance = _DURATION_TOLERANCE + float(
        (video.lost_count + 1) / video.rate
    )
    expected_end = video.timeline.video_end
    check_shortfall(
        'duration in seconds', frames.ends.max(), expected_end, tolerance
    )
    for number, summary in enumerate(summaries, 1):
        packets = indexes[number]
        end = packets.ends.max()
        check_shortfall(f'end of audio track {number}', end, summary.end)
        span = end - packets.starts.min()
        check_shortfall(
            f'duration of audio track {number}', span, summary.duration
        )
