"""Maps the timestamps of all streams to one timeline that starts at 0.

Timestamps restart or jump where recordings were concatenated. The file is
split into segments at these discontinuities of the video track. All streams
share each segment's offset, which keeps audio and video synchronised.
"""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from mmfacedet.media.video.container import HEADERLESS_FORMATS, open_container
from mmfacedet.media.video.packet_index import PacketIndex, demux_until_error

# Seconds. A smaller step back is jitter, and a smaller step forward a pause.
_MAX_BACKWARD_STEP = 0.1
_MAX_FORWARD_STEP = 60
# Seconds by which another segment must fit an audio packet better than the
# segment at its byte position does.
_POSITION_BIAS = 0.25


class Timeline:
    """The offset of every packet in the selected streams.

    Args:
        video, audio: The packets of the video track's streams and of the
            audio streams, by stream index.

    Attributes:
        video_end: Seconds from the start to the end of the last video packet.
    """

    def __init__(
        self,
        path: Path,
        container: InputContainer,
        video: dict[int, PacketIndex],
        audio: dict[int, PacketIndex],
    ) -> None:
        self._path = path
        is_headerless = container.format.name in HEADERLESS_FORMATS
        max_step = _MAX_FORWARD_STEP if is_headerless else np.inf
        segments = _assign_segments(video, audio, max_step)
        indexes = video | audio
        all_segments = np.concatenate([segments[i] for i in indexes])
        starts = np.full(all_segments.max() + 1, np.inf)
        ends = -starts
        for stream_index, packets in indexes.items():
            np.minimum.at(starts, segments[stream_index], packets.starts)
            np.maximum.at(ends, segments[stream_index], packets.ends)
        if not is_headerless:
            # Audio before the declared start is the encoder's priming.
            declared_start = (container.start_time or 0) / av.time_base
            starts[0] = max(starts[0], declared_start)
        offsets = np.cumsum(ends - starts) - ends
        # For each stream, the offset from each packet ordinal at which it
        # changes.
        self._offsets: dict[int, dict[int, float]] = {}
        for stream_index, packets in indexes.items():
            stream_segments = segments[stream_index]
            changes = np.flatnonzero(np.diff(stream_segments)) + 1
            self._offsets[stream_index] = {0: offsets[stream_segments[0]]} | {
                int(packets.ordinals[i]): offsets[stream_segments[i]]
                for i in changes
            }
        self._corrupt_ordinals = {
            stream_index: set(packets.ordinals[packets.is_corrupt])
            for stream_index, packets in indexes.items()
        }
        self.video_end = max(
            float((packets.ends + offsets[segments[stream_index]]).max())
            for stream_index, packets in video.items()
        )

    def read_packets(self, stream_index: int) -> Iterator[av.Packet]:
        """Yield one stream's non-empty packets, with shifted timestamps.

        Each call opens the file again, so that no stream is buffered while
        another one is read. The last packet is empty and flushes a decoder.
        Corrupt timestamps are None.
        """
        offsets, shift = self._offsets[stream_index], 0
        with open_container(self._path) as container:
            stream = container.streams[stream_index]
            for other in container.streams:
                if other is not stream:
                    other.discard = Discard.all
            packets = demux_until_error(container, stream)
            for ordinal, packet in enumerate(packets):
                if ordinal in offsets:
                    shift = round(offsets[ordinal] / float(stream.time_base))
                if ordinal in self._corrupt_ordinals[stream_index]:
                    packet.pts = packet.dts = None
                if packet.pts is not None:
                    packet.pts += shift
                if packet.dts is not None:
                    packet.dts += shift
                yield packet
            flush_packet = av.Packet()
            flush_packet.stream = stream
            flush_packet.time_base = stream.time_base
            yield flush_packet


def _assign_segments(
    video: dict[int, PacketIndex],
    audio: dict[int, PacketIndex],
    max_step: float,
) -> dict[int, np.ndarray]:
    """Return the segment number of each packet, by stream index."""
    counts = [len(packets.dts) for packets in video.values()]
    positions = np.concatenate([p.positions for p in video.values()])
    order = np.argsort(positions, kind='stable')
    positions = positions[order]
    dts = np.concatenate([p.dts for p in video.values()])[order]
    steps = np.diff(dts)
    is_boundary = (steps < -_MAX_BACKWARD_STEP) | (steps > max_step)
    is_boundary |= np.diff(np.repeat(list(video), counts)[order]) != 0
    video_segments = np.r_[0, np.cumsum(is_boundary)]
    by_stream = np.split(video_segments[order.argsort()], np.cumsum(counts))
    segments = dict(zip(video, by_stream[:-1], strict=True))

    # Audio is multiplexed ahead of or behind its video, so a packet near a
    # boundary may belong to the previous or the next segment.
    first_dts = np.r_[dts[np.r_[True, is_boundary]], np.inf]
    last_dts = np.r_[dts[np.r_[is_boundary, True]], np.inf]
    for stream_index, packets in audio.items():
        nearest = (np.searchsorted(positions, packets.positions) - 1).clip(0)
        current, now = video_segments[nearest], dts[nearest]
        to_start, to_end = now - first_dts[current], last_dts[current] - now
        distances = (
            abs(packets.dts - last_dts[current - 1]) + to_start,
            abs(packets.dts - now) - _POSITION_BIAS,
            abs(packets.dts - first_dts[current + 1]) + to_end,
        )
        segments[stream_index] = current + np.argmin(distances, 0) - 1
    return segments
