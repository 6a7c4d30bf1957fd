"""Decodes audio, and resamples it to one format without gaps."""

import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np

from mmfacedet.media.video.filters import FilterChain
from mmfacedet.media.video.timeline import Timeline

SAMPLE_RATE = 48_000
# Seconds. `aresample` would hold all the silence for a longer gap in memory.
_MAX_FILTERED_GAP = 1
# Seconds of drift from which `aresample` inserts or drops samples.
_MAX_DRIFT = 0.02

DecodedPacket = tuple[av.Packet, list[av.AudioFrame] | None]


def decode_audio(
    timeline: Timeline, stream_indices: list[int]
) -> Iterator[DecodedPacket]:
    """Yield each packet of a track with its frames, or None if it is invalid.

    Every frame has a timestamp.
    """
    streams = [_decode_stream(timeline, index) for index in stream_indices]
    return heapq.merge(*streams, key=lambda decoded: decoded[0].dts or 0)


def _decode_stream(
    timeline: Timeline, stream_index: int
) -> Iterator[DecodedPacket]:
    end = 0.0
    for packet in timeline.read_packets(stream_index):
        if not packet.stream.codec_context:
            return
        try:
            frames = packet.decode()
        except av.FFmpegError:
            yield packet, None
            continue
        for frame in frames:
            frame.time_base = packet.time_base
            if frame.pts is None:
                frame.pts = round(end / float(packet.time_base))
            end = frame.time + frame.samples / frame.sample_rate
        yield packet, frames


def get_audio_format(frame: av.AudioFrame) -> tuple[str, str, int]:
    """Return the sample format, channel layout and sample rate."""
    return frame.format.name, frame.layout.name, frame.sample_rate


def resample_continuously(
    frames: Iterable[av.AudioFrame], layout: str
) -> Iterator[av.AudioFrame]:
    """Yield contiguous frames from time 0, at ``SAMPLE_RATE`` in ``layout``.

    The input's format may change. Gaps become silence, and overlapping
    samples are dropped, so every sample keeps its time.
    """
    sample_count = 0

    def assign_timestamps(
        ready: Iterable[av.AudioFrame],
    ) -> Iterator[av.AudioFrame]:
        nonlocal sample_count
        for frame in ready:
            frame.pts, frame.time_base = sample_count, Fraction(1, SAMPLE_RATE)
            sample_count += frame.samples
            yield frame

    chain, input_format = None, None
    for frame in frames:
        if (
            chain is None
            or get_audio_format(frame) != input_format
            or frame.time - sample_count / SAMPLE_RATE > _MAX_FILTERED_GAP
        ):
            yield from assign_timestamps(chain.push(None) if chain else ())
            gap = int(frame.time - sample_count / SAMPLE_RATE)
            yield from assign_timestamps(
                _make_silence(layout) for _ in range(gap)
            )
            input_format = get_audio_format(frame)
            first_pts = sample_count * frame.sample_rate // SAMPLE_RATE
            chain = FilterChain(
                frame,
                f'aresample={SAMPLE_RATE}:async=1:first_pts={first_pts}'
                f':min_hard_comp={_MAX_DRIFT}',
                f'aformat=sample_fmts=fltp:channel_layouts={layout}',
            )
        yield from assign_timestamps(chain.push(frame))
    yield from assign_timestamps(chain.push(None) if chain else ())


def _make_silence(layout: str) -> av.AudioFrame:
    """Return one second."""
    shape = av.AudioLayout(layout).nb_channels, SAMPLE_RATE
    frame = av.AudioFrame.from_ndarray(np.zeros(shape, 'f4'), 'fltp', layout)
    frame.sample_rate = SAMPLE_RATE
    return frame
