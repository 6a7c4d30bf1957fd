"""Reads a video's frames with their times, as a player shows them.

``writer.write_video`` writes them out again::

    with Video('in.mp4') as video:
        for frame in video:
            print(frame.index, frame.time, detector(frame.to_bgr()))
"""

import contextlib
import heapq
import itertools
import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.stream import Disposition

from mmfacedet.errors import InputError
from mmfacedet.media.video.container import (
    HEADERLESS_FORMATS,
    has_second_flv_header,
    has_second_mp4_header,
    open_container,
)
from mmfacedet.media.video.decoder import (
    DecodedFrame,
    VideoDecoder,
    check_frame_size,
    get_layout,
    to_fraction,
)
from mmfacedet.media.video.frame import Frame
from mmfacedet.media.video.packet_index import (
    PacketIndex,
    group_tracks,
    index_packets,
)
from mmfacedet.media.video.timeline import Timeline

# If more of the frames than this fraction, and more than a second of them,
# cannot be decoded, the file is rejected.
_MAX_LOST_FRACTION = 0.1


class Video(contextlib.AbstractContextManager):
    """The main video track of a local file. It can be iterated once.

    Attributes:
        container: PyAV's container, for the streams' parameters.
        stream: The track's first stream.
        audio_tracks: The indices of each audio track's streams.
        timeline: Reads the packets of those streams.
        rate: Frames per second, on average.
        time_base: The unit of the frames' ``pts``, in seconds.
        frame_count: An estimate for progress bars.
        decoded_count, lost_count: Frames yielded and frames that could not be
            decoded. They are final when the iteration has ended.
        layout: That of the first frame.
        notes: Messages about the parts of the file that cannot be read.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.notes: list[str] = []
        self.decoded_count = self.lost_count = 0
        with contextlib.ExitStack() as stack:
            self.container = stack.enter_context(open_container(self.path))
            indexes = index_packets(
                self.container,
                lambda: self.notes.append('invalid data ends the file early'),
            )
            track = self._select_video_track(indexes)
            self.audio_tracks = self._group_tracks('audio', indexes)
            self.timeline = Timeline(
                self.path,
                self.container,
                {i: indexes[i] for i in track},
                {i: indexes[i] for i in itertools.chain(*self.audio_tracks)},
            )
            self.stream = stream = self.container.streams[track[0]]
            self.rate = to_fraction(
                stream.average_rate or stream.guessed_rate or 25
            )
            self.time_base = to_fraction(stream.time_base)
            self.frame_count = sum(len(indexes[i].dts) for i in track)
            self._note_truncation(indexes)
            self._frames = self._read_frames(track)
            stack.callback(self._frames.close)
            self._first = list(itertools.islice(self._frames, 1))
            if not self._first:
                raise InputError(f'{self.path}: no frame can be decoded')
            self.layout = self._first[0].layout
            self.close = stack.pop_all().close

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Frame]:
        yield self._first.pop()
        yield from self._frames

    def _group_tracks(
        self, media_type: str, indexes: dict[int, PacketIndex]
    ) -> list[list[int]]:
        stills = Disposition.attached_pic | Disposition.timed_thumbnails
        selected = {
            stream.index: indexes[stream.index]
            for stream in self.container.streams
            if stream.type == media_type
            and stream.index in indexes
            and not stream.disposition & stills
            and (stream.codec_context or media_type == 'audio')
        }
        if self.container.format.name in HEADERLESS_FORMATS:
            return group_tracks(selected)
        return [[stream_index] for stream_index in selected]

    def _select_video_track(
        self, indexes: dict[int, PacketIndex]
    ) -> list[int]:
        """Return the largest track, preferring one that plays by default."""

        def get_priority(track: list[int]) -> tuple[bool, int]:
            stream = self.container.streams[track[0]]
            area = stream.codec_context.width * stream.codec_context.height
            return bool(stream.disposition & Disposition.default), area

        tracks = self._group_tracks('video', indexes)
        if not tracks:
            raise InputError(f'{self.path}: holds no readable video stream')
        track = max(tracks, key=get_priority)
        if len(tracks) > 1:
            self.notes.append(f'only 1 of {len(tracks)} video tracks is read')
        context = self.container.streams[track[0]].codec_context
        check_frame_size(context.width, context.height, self.path)
        return track

    def _note_truncation(self, indexes: dict[int, PacketIndex]) -> None:
        end = max(packets.ends.max() for packets in indexes.values())
        declared = self._get_declared_duration()
        # The last frame's own duration may be unknown.
        if end + end / self.frame_count + 0.1 < declared:
            self.notes.append(f'truncated after {end:.1f} of {declared:.1f} s')
        name = self.container.format.name
        position = max(packets.positions[-1] for packets in indexes.values())
        if (
            name == 'flv' and has_second_flv_header(self.path, int(position))
        ) or (name.startswith('mov') and has_second_mp4_header(self.path)):
            self.notes.append(
                f'concatenated files: only the first {end:.1f} s are read'
            )

    def _get_declared_duration(self) -> float:
        """Return the seconds that the header states, or 0 without one."""
        name, stream = self.container.format.name, self.stream
        if name == 'avi':
            # AVI that was written to a pipe has 2 ** 30 as its frame count.
            is_known = stream.frames < 2**30
            return float(stream.frames * self.time_base) if is_known else 0
        if name.startswith(('mov', 'mxf')):
            return float((stream.duration or 0) * self.time_base)
        # Their streams have a duration only where FFmpeg had to estimate one.
        if name.startswith(('matroska', 'flv')) and stream.duration is None:
            return (self.container.duration or 0) / av.time_base
        return 0

    def _read_frames(self, track: list[int]) -> Generator[Frame, None, None]:
        default_duration = max(1, round(1 / (self.rate * self.time_base)))
        # Matroska's resolution.
        min_step = math.ceil(Fraction(1, 1000) / self.time_base)
        first_pts, previous = 0, None
        for decoded in self._decode_track(track):
            pts = decoded.pts
            if previous is None:
                first_pts = pts = max(pts or 0, 0)
            elif pts is None:
                pts = previous.pts + previous.duration
            else:
                pts = max(pts, previous.pts + min_step)
            previous = Frame(
                get_layout(
                    decoded, previous.layout if previous else None, self.path
                ),
                decoded.pixels,
                self.decoded_count,
                float((pts - first_pts) * self.time_base),
                pts,
                decoded.pixels.duration or default_duration,
            )
            self.decoded_count += 1
            yield previous

    def _decode_track(self, track: list[int]) -> Iterator[DecodedFrame]:
        decoders = {i: VideoDecoder(self.container.streams[i]) for i in track}
        yield from heapq.merge(
            *(
                decoder.decode(self.timeline.read_packets(stream_index))
                for stream_index, decoder in decoders.items()
            ),
            key=lambda decoded: decoded.pts or 0,
        )
        damaged_count = sum(d.lost_count for d in decoders.values())
        self.lost_count = damaged_count + sum(
            decoder.leading_count for decoder in decoders.values()
        )
        message = (
            f'{self.lost_count:,} of {self.frame_count:,} frames cannot be '
            'decoded'
        )
        limit = max(_MAX_LOST_FRACTION * self.frame_count, float(self.rate))
        if damaged_count > limit:
            raise InputError(f'{self.path}: {message}')
        if self.lost_count:
            self.notes.append(message)
