"""Indexes a file's packets, and groups its streams into tracks."""

import itertools
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from mmfacedet.media.video.container import HEADERLESS_FORMATS

# Seconds. A few packets whose timestamps jump by more than this and then
# return are corrupt.
_MAX_GLITCH_DURATION = 2
_MAX_GLITCH_PACKETS = 32
# Seconds from decoding to presentation, in a format without checksums.
_MAX_PRESENTATION_DELAY = 60
# Concurrent streams alternate at least this often per packet of the shorter.
_MIN_ALTERNATION_RATE = 0.04


class PacketIndex(NamedTuple):
    """The packets of one stream that a player presents, in file order.

    All arrays are (n,), and times are in seconds.

    Attributes:
        ordinals: Each packet's index among all non-empty ones of the stream.
        positions: Byte offsets in the file.
        dts: Decoding times.
        starts, ends: Presentation times.
        is_corrupt: Boolean; whether the stored timestamps are implausible, and
            were replaced here by those of an earlier packet.
    """

    ordinals: np.ndarray
    positions: np.ndarray
    dts: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    is_corrupt: np.ndarray


def index_packets(
    container: InputContainer, on_error: Callable[[], object] | None = None
) -> dict[int, PacketIndex]:
    """Demultiplex up to the end or the first error, without decoding.

    Args:
        on_error: Called if invalid data ends the file.

    Returns:
        The index of each stream that has packets, by stream index.
    """
    rows: dict[int, array] = defaultdict(lambda: array('d'))
    counts: dict[int, int] = defaultdict(int)
    has_pts = stores_pts(container)
    for packet in demux_until_error(container, on_error=on_error):
        stream_index = packet.stream.index
        counts[stream_index] += 1
        # An edit list excludes it.
        if packet.is_discard:
            continue
        pts = packet.pts if has_pts else None
        time_base = float(packet.time_base or 0)
        rows[stream_index].extend(
            (
                counts[stream_index] - 1,
                packet.pos or 0,
                math.nan if packet.dts is None else packet.dts * time_base,
                math.nan if pts is None else pts * time_base,
                (packet.duration or 0) * time_base,
            )
        )
    is_headerless = container.format.name in HEADERLESS_FORMATS
    max_delay = _MAX_PRESENTATION_DELAY if is_headerless else math.inf
    return {
        index: _build_index(values, max_delay)
        for index, values in rows.items()
    }


def stores_pts(container: InputContainer) -> bool:
    """Return False for AVI, whose presentation times are FFmpeg's guess."""
    return container.format.name != 'avi'


def demux_until_error(
    container: InputContainer,
    *streams: av.stream.Stream,
    on_error: Callable[[], object] | None = None,
) -> Iterator[av.Packet]:
    """Yield the non-empty packets. Invalid data ends the file, as EOF does."""
    try:
        yield from (p for p in container.demux(*streams) if p.size)
    except av.InvalidDataError:
        if on_error:
            on_error()


def _build_index(values: array, max_delay: float) -> PacketIndex:
    ordinals, positions, dts, pts, durations = np.reshape(values, (-1, 5)).T
    dts = _fill_missing(dts if np.isfinite(dts).any() else pts)
    is_glitch = _find_glitches(dts)
    is_corrupt = is_glitch | (abs(pts - dts) > max_delay)
    dts = _fill_missing(np.where(is_glitch, np.nan, dts))
    starts = np.where(np.isnan(pts) | is_corrupt, dts, pts)
    if len(dts) > 1:
        # H.264 in MPEG-TS has no durations.
        interval = max(np.median(np.diff(dts)), 0)
        durations = np.where(durations > 0, durations, interval)
    # Only the first packet of a PES packet has a position.
    positions = np.maximum.accumulate(positions)
    return PacketIndex(
        ordinals, positions, dts, starts, starts + durations, is_corrupt
    )


def _find_glitches(dts: np.ndarray) -> np.ndarray:
    """Return a mask of the short runs around which time is continuous."""
    mask = np.zeros(len(dts), bool)
    jumps = np.flatnonzero(abs(np.diff(dts)) > _MAX_GLITCH_DURATION) + 1
    for start, end in itertools.pairwise(jumps):
        is_continuous = 0 <= dts[end] - dts[start - 1] <= _MAX_GLITCH_DURATION
        mask[start:end] = is_continuous and end - start <= _MAX_GLITCH_PACKETS
    return mask


def _fill_missing(times: np.ndarray) -> np.ndarray:
    """Replace each NaN by the last known time, else the first, else 0."""
    known = np.flatnonzero(np.isfinite(times))
    if not len(known):
        return np.zeros_like(times)
    previous = np.searchsorted(known, np.arange(len(times)), 'right') - 1
    return times[known[previous.clip(0)]]


def group_tracks(indexes: dict[int, PacketIndex]) -> list[list[int]]:
    """Group streams of one media type that follow each other in the file.

    In concatenated MPEG-TS, one track may continue under another stream ID.
    """
    tracks: list[list[int]] = []
    for stream_index, packets in indexes.items():
        for track in tracks:
            if not any(_are_concurrent(packets, indexes[i]) for i in track):
                track.append(stream_index)
                break
        else:
            tracks.append([stream_index])
    return tracks


def _are_concurrent(first: PacketIndex, second: PacketIndex) -> bool:
    gaps = np.searchsorted(first.positions, second.positions)
    alternation_count = len(np.unique(gaps)) - 1
    packet_count = min(len(first.positions), len(second.positions))
    return alternation_count > _MIN_ALTERNATION_RATE * packet_count
