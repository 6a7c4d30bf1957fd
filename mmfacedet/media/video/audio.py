"""Copies or transcodes a video's audio tracks into a new file."""

import contextlib
import heapq
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import av
from av.container import OutputContainer
from av.stream import Disposition

from mmfacedet.media.video.audio_resampling import (
    SAMPLE_RATE,
    decode_audio,
    get_audio_format,
    resample_continuously,
)
from mmfacedet.media.video.reader import Video

_PCM = 'pcm_s16le', 'pcm_s24le'
_COMMON = 'aac', 'ac3', 'eac3', 'mp3', 'alac'
# For each muxer, the codecs that it accepts and that players support in it.
_COPYABLE_CODECS = dict(
    mp4=(*_COMMON, 'flac', 'opus'),
    mov=(*_COMMON, *_PCM, 'pcm_s16be', 'pcm_s24be'),
    matroska=(*_COMMON, *_PCM, 'flac', 'opus', 'vorbis', 'mp2', 'dts'),
    webm=('opus', 'vorbis'),
    avi=('ac3', 'mp2', 'mp3', *_PCM),
)
# By channel count. Both AAC and Opus accept these.
_LAYOUTS = 'mono', 'stereo', '3.0', 'quad', '5.0', '5.1', '6.1', '7.1'
# Seconds. Players ignore gaps in the timestamps, so a larger one needs
# silence.
_MAX_GAP = 0.05
# Seconds before 0 that may be the encoder's priming, not trimmed audio.
_MAX_PRIMING = 0.1
# Seconds. Concatenated recordings overlap by their padding.
_MAX_PADDING = 0.25


@dataclass
class AudioSummary:
    """What decoding a whole track shows. Times are in seconds.

    Attributes:
        start, end: On the video's timeline.
        duration: Of the decoded samples, without gaps and padding.
        formats: The distinct sample formats, layouts and rates.
        is_regular: Whether all packets are valid, presented and contiguous.
    """

    stream_indices: list[int]
    start: float = 0
    end: float = 0
    duration: float = 0
    channel_count: int = 0
    error_count: int = 0
    formats: set[tuple[str, str, int]] = field(default_factory=set)
    is_regular: bool = True


class AudioRemuxer(contextlib.AbstractContextManager):
    """Adds the audio streams to ``output``, and writes them incrementally.

    A track is copied if it is regular and the muxer accepts its codec.
    Otherwise it is transcoded, with silence in its gaps.

    Attributes:
        summaries: One for each audio stream of the output.
    """

    def __init__(
        self, video: Video, output: OutputContainer, enabled: bool
    ) -> None:
        self._video, self._output = video, output
        self.summaries = list(self._select_tracks()) if enabled else []
        self._readers = [self._add_stream(s) for s in self.summaries]
        self._packets = heapq.merge(*self._readers, key=_get_time)
        self._time = 0.0

    def __exit__(self, *_: object) -> None:
        for reader in self._readers:
            reader.close()

    def write_until(self, time: float) -> None:
        """Write the packets up to ``time`` seconds of the output."""
        while self._time <= time:
            packet = next(self._packets, None)
            if packet is None:
                return
            self._time = _get_time(packet)
            self._output.mux(packet)

    def _select_tracks(self) -> Iterator[AudioSummary]:
        video = self._video
        streams = [video.container.streams[t[0]] for t in video.audio_tracks]
        is_enabled = [
            bool(s.disposition & Disposition.default) for s in streams
        ]
        # MP4's muxer would enable a track if none is, and AVI has no flag.
        drops_disabled = video.container.format.name.startswith('mov') and (
            not any(is_enabled) or self._output.format.name == 'avi'
        )
        for index, track in enumerate(video.audio_tracks):
            name = f'audio track {index + 1}'
            if drops_disabled and not is_enabled[index]:
                video.notes.append(f'{name} is disabled, and was omitted')
                continue
            summary = _summarise_track(video, track)
            if not summary.formats:
                video.notes.append(
                    f'{name} cannot be decoded, and was omitted'
                )
                continue
            if summary.error_count:
                video.notes.append(
                    f'{summary.error_count:,} packets of {name} cannot be '
                    'decoded'
                )
            yield summary

    def _add_stream(
        self, summary: AudioSummary
    ) -> Generator[av.Packet, None, None]:
        """Add a track's output stream, and return its packets lazily."""
        source = self._video.container.streams[summary.stream_indices[0]]
        if self._is_copyable(source, summary):
            target = self._output.add_stream_from_template(source)
            packets = self._copy_packets(source.index, target)
        else:
            is_webm = self._output.format.name == 'webm'
            channel_count = min(summary.channel_count, len(_LAYOUTS))
            target = self._output.add_stream(
                'libopus' if is_webm else 'aac', SAMPLE_RATE
            )
            target.codec_context.layout = _LAYOUTS[channel_count - 1]
            target.codec_context.bit_rate = 80_000 * channel_count
            packets = self._transcode_track(summary.stream_indices, target)
        target.disposition = source.disposition & Disposition.default
        if source.language:
            target.metadata['language'] = source.language
        return packets

    def _is_copyable(
        self, source: av.AudioStream, summary: AudioSummary
    ) -> bool:
        muxer = self._output.format.name
        # AVI has no timestamps for audio.
        drift = abs(summary.end - summary.duration) if muxer == 'avi' else 0
        return (
            summary.is_regular
            and len(summary.formats) == len(summary.stream_indices) == 1
            and drift <= _MAX_GAP
            and source.codec_context.codec.canonical_name
            in _COPYABLE_CODECS[muxer]
        )

    def _copy_packets(
        self, stream_index: int, target: av.AudioStream
    ) -> Generator[av.Packet, None, None]:
        for packet in self._video.timeline.read_packets(stream_index):
            if packet.size:
                packet.stream = target
                yield packet

    def _transcode_track(
        self, stream_indices: list[int], target: av.AudioStream
    ) -> Generator[av.Packet, None, None]:
        decoded = decode_audio(self._video.timeline, stream_indices)
        frames = (frame for _, frames in decoded for frame in frames or ())
        layout = target.codec_context.layout.name
        for frame in resample_continuously(frames, layout):
            yield from target.encode(frame)
        yield from target.encode()


def _get_time(packet: av.Packet) -> float:
    return (packet.dts or 0) * float(packet.time_base)


def _summarise_track(video: Video, stream_indices: list[int]) -> AudioSummary:
    summary, previous_time = AudioSummary(stream_indices), -_MAX_PRIMING
    for packet, frames in decode_audio(video.timeline, stream_indices):
        summary.error_count += frames is None
        if packet.size:
            time = _get_time(packet)
            is_trimmed = packet.is_discard and time >= 0
            is_ordered = packet.dts is not None and time > previous_time
            if frames is None or is_trimmed or not is_ordered:
                summary.is_regular = False
            previous_time = time
        for frame in frames or ():
            if not summary.formats:
                summary.start = summary.end = frame.time
            gap = frame.time - summary.end
            duration = frame.samples / frame.sample_rate
            summary.is_regular &= abs(gap) <= _MAX_GAP
            summary.duration += duration + (
                gap if -_MAX_PADDING < gap < 0 else 0
            )
            summary.end = frame.time + duration
            summary.formats.add(get_audio_format(frame))
            summary.channel_count = max(
                summary.channel_count, frame.layout.nb_channels
            )
    return summary
