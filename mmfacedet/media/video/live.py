"""Reads a camera or a network stream, without lag and across outages."""

import contextlib
import itertools
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from mmfacedet.errors import InputError
from mmfacedet.media.live_source import LiveSource
from mmfacedet.media.video.decoder import (
    DecodedFrame,
    VideoDecoder,
    get_layout,
    to_fraction,
)
from mmfacedet.media.video.frame import Frame

# In seconds: the wait for a connection or for its next packet, the pause
# between connections, and the outage that ends the video.
IO_TIMEOUT, RETRY_INTERVAL, RECONNECT_TIMEOUT = 10.0, 1.0, 300.0
# A larger step in a stream's timestamps, in seconds, is a discontinuity.
_MAX_TIMESTAMP_STEP = 1.0
_POLL_INTERVAL = 0.1
_NETWORK_OPTIONS = dict(
    # Playlists are absent: they would open other files and addresses.
    format_whitelist='rtsp,mpjpeg,mpegts,flv,matroska,mov,ogg,h264,hevc',
    protocol_whitelist='http,https,tcp,tls,crypto',
    # In microseconds. Probing delays the first frame.
    analyzeduration='1000000',
)


class LiveVideo(contextlib.AbstractContextManager):
    """Yields the newest frame each time. It can be iterated once.

    A thread decodes every frame, and those that the caller is too slow for
    are dropped. The attributes are :class:`Video`'s; ``path`` is the source's
    name. Frames are numbered as yielded, and their times include outages.

    Raises:
        InputError: If the first connection gives no frame.
    """

    time_base = Fraction(1, 1000)
    frame_count = None

    def __init__(self, source: LiveSource) -> None:
        self.path, self._source = Path(source.name), source
        self.notes: list[str] = []
        self.rate = Fraction(30)
        self.decoded_count = self._received_count = self._outage_count = 0
        self._is_closed = False
        self._error: Exception | None = None
        # The newest frame and its time in seconds.
        self._newest: deque[tuple[DecodedFrame, float]] = deque(maxlen=1)
        self._frame_event = threading.Event()
        self._thread = threading.Thread(target=self._run_receiver, daemon=True)
        self._thread.start()
        try:
            self._frames = self._read_frames()
            self._first = list(itertools.islice(self._frames, 1))
            if not self._first:
                raise InputError(f'{self.path}: stopped before any frame')
        except BaseException:
            self._is_closed = True
            raise
        self.layout = self._first[0].layout

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        # A stalled read ends only at its timeout, and holds no output.
        self._thread.join(RETRY_INTERVAL)

    def __iter__(self) -> Iterator[Frame]:
        yield self._first.pop()
        yield from self._frames
        if dropped_count := self._received_count - self.decoded_count:
            self.notes.append(
                f'{dropped_count:,} of {self._received_count:,} frames were '
                'dropped to keep up'
            )
        if self._outage_count:
            self.notes.append(f'connections lost: {self._outage_count:,}')

    def _read_frames(self) -> Iterator[Frame]:
        layout, start_time, pts = None, None, -1
        while newest := self._wait_for_frame():
            decoded, seconds = newest
            start_time = seconds if start_time is None else start_time
            seconds -= start_time
            if self._source.duration and seconds >= self._source.duration:
                return
            layout = get_layout(decoded, layout, self.path)
            pts = max(round(seconds / self.time_base), pts + 1)
            duration = max(round(1 / (self.rate * self.time_base)), 1)
            index = self.decoded_count
            self.decoded_count += 1
            yield Frame(layout, decoded.pixels, index, seconds, pts, duration)

    def _wait_for_frame(self) -> tuple[DecodedFrame, float] | None:
        """Return None once the source is stopped or the receiver has ended."""
        while not self._source.is_stopped:
            is_receiving = self._thread.is_alive()
            self._frame_event.clear()
            if self._newest:
                return self._newest.pop()
            if not is_receiving:
                break
            self._frame_event.wait(_POLL_INTERVAL)
        if self._error:
            raise self._error
        return None

    def _run_receiver(self) -> None:
        try:
            self._receive_frames()
        except Exception as error:
            self._error = error

    def _receive_frames(self) -> None:
        """Connect again after each outage, until the video is closed."""
        seconds, last_arrival = 0.0, time.monotonic()
        while not self._is_closed:
            count_before, reason = self._received_count, 'no frame was sent'
            try:
                for decoded, step in self._decode_connection():
                    now = time.monotonic()
                    seconds += step or now - last_arrival
                    last_arrival = now
                    self._received_count += 1
                    self._newest.append((decoded, seconds))
                    self._frame_event.set()
            except av.FFmpegError as error:
                # The whole message holds the URL, with its password.
                is_timeout = isinstance(error, av.ExitError)
                reason = 'timed out' if is_timeout else str(error.strerror)
            except InputError as error:
                reason = str(error)
            if not self._received_count:
                raise InputError(f'{self.path}: cannot be read: {reason}')
            if self._is_closed:
                return
            self._outage_count += self._received_count > count_before
            outage = time.monotonic() - last_arrival
            duration = self._source.duration
            if duration and seconds + outage >= duration + IO_TIMEOUT:
                return
            if outage > RECONNECT_TIMEOUT:
                self.notes.append(f'no frame for {outage:.0f} s: {reason}')
                return
            time.sleep(RETRY_INTERVAL)

    def _decode_connection(self) -> Iterator[tuple[DecodedFrame, float]]:
        """Yield frames with the seconds since the last; 0 if unknown."""
        with _open_connection(self._source) as container:
            if not container.streams.video:
                raise InputError('it has no video stream')
            stream = container.streams.video[0]
            self.rate = to_fraction(stream.average_rate or self.rate)
            # FFmpeg invents the timestamps of Motion JPEG.
            has_timestamps = container.format.name != 'mpjpeg'
            packets = itertools.takewhile(
                lambda _: not self._is_closed, container.demux(stream)
            )
            previous_pts = None
            for decoded in VideoDecoder(stream).decode(packets):
                step = 0.0
                if decoded.pts is not None and previous_pts is not None:
                    time_base = to_fraction(stream.time_base)
                    step = float((decoded.pts - previous_pts) * time_base)
                previous_pts = decoded.pts if has_timestamps else None
                yield decoded, step if 0 < step < _MAX_TIMESTAMP_STEP else 0


def _open_connection(source: LiveSource) -> InputContainer:
    options = {} if source.input_format else dict(_NETWORK_OPTIONS)
    if source.url.startswith('rtsp'):
        # Over UDP, a busy receiver loses packets, which corrupts frames.
        options['rtsp_transport'] = 'tcp'
    if source.url.startswith(('https', 'rtsps')):
        options['tls_verify'] = '1'
        # PyAV's wheel knows only Red Hat's path of the trusted certificates.
        if ca_file := ssl.get_default_verify_paths().cafile:
            options['ca_file'] = ca_file
    container = av.open(
        source.url,
        format=source.input_format,
        container_options=options,
        timeout=IO_TIMEOUT,
    )
    # A file arrives faster than it plays, so most of it would be dropped.
    if container.duration and source.url.startswith('http'):
        container.close()
        raise InputError('it is a recording, not a stream; download it first')
    return container
