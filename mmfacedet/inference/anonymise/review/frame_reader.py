"""Random access to the pages and frames of the sources."""

import contextlib
import threading
from collections.abc import Generator
from pathlib import Path

import av
import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.sources import Source
from mmfacedet.media.pages import read_pages
from mmfacedet.media.video.container import HEADERLESS_FORMATS, open_container
from mmfacedet.media.video.decoder import VideoDecoder
from mmfacedet.media.video.frame import Frame
from mmfacedet.media.video.reader import Video

# Up to this many frames ahead, decoding continues instead of seeking.
_MAX_SKIP = 60
# Seconds. The faces file holds times in milliseconds.
_TIME_TOLERANCE = 6e-4


class FrameReader:
    """Keeps the latest source open. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._path: Path | None = None
        self._pages: list[np.ndarray] = []
        self._frames: Generator[Frame, None, None] | None = None
        self._frame: Frame | None = None
        self._first_frame: Frame | None = None
        # None if the video's timestamps cannot be trusted for seeking.
        self._stream_index: int | None = None

    def read_frame(
        self, path: Path, index: int, times: np.ndarray
    ) -> np.ndarray:
        """Return a new (h, w, 3) BGR or (h, w, 4) BGRA array.

        Args:
            times: The (frames,) seconds of all frames.
        """
        with self._lock:
            if path != self._path:
                self._open_source(path)
            if self._pages:
                if index < len(self._pages):
                    return self._pages[index].copy()
            elif frame := self._find_frame(path, index, times):
                return frame.to_bgr()
        raise InputError(f'{path}: has no frame {index}')

    def close(self) -> None:
        with self._lock:
            self._restart(None)

    def _open_source(self, path: Path) -> None:
        self._restart(None)
        self._path, self._pages = None, []
        if Source(path, path).is_video:
            with Video(path) as video:
                self._first_frame = next(iter(video))
                # There, timestamps may restart in the middle of the file.
                is_joinable = video.container.format.name in HEADERLESS_FORMATS
                self._stream_index = (
                    None if is_joinable else video.stream.index
                )
        else:
            self._pages = read_pages(path).pixels
        self._path = path

    def _find_frame(
        self, path: Path, index: int, times: np.ndarray
    ) -> Frame | None:
        distance = index - self._frame.index if self._frame else -1
        can_seek = self._stream_index is not None and times[index] > 0
        if distance >= 0 and (distance <= _MAX_SKIP or not can_seek):
            if frame := self._advance_to(index):
                return frame
        elif can_seek:
            self._restart(self._decode_from(path, times, index))
            if frame := self._advance_to(index):
                return frame
        self._restart(_decode_all(path))
        return self._advance_to(index)

    def _advance_to(self, index: int) -> Frame | None:
        assert self._frames is not None
        while self._frame is None or self._frame.index < index:
            self._frame = next(self._frames, None)
            if self._frame is None:
                return None
        return self._frame if self._frame.index == index else None

    def _restart(self, frames: Generator[Frame, None, None] | None) -> None:
        if self._frames:
            self._frames.close()
        self._frames, self._frame = frames, None

    def _decode_from(
        self, path: Path, times: np.ndarray, index: int
    ) -> Generator[Frame, None, None]:
        """Yield from the keyframe before ``index``, while ``times`` match."""
        assert self._first_frame is not None and self._stream_index is not None
        layout = self._first_frame.layout
        size = layout.template.width, layout.template.height
        with (
            open_container(path) as container,
            contextlib.suppress(av.FFmpegError),
        ):
            stream = container.streams[self._stream_index]
            assert isinstance(stream, av.VideoStream) and stream.time_base
            decoder, time_base = VideoDecoder(stream), float(stream.time_base)
            first = next(decoder.decode(container.demux(stream)), None)
            if first is None or first.pts is None:
                return
            target = first.pts + round(times[index] / time_base)
            container.seek(target, stream=stream)
            for pts, pixels, _ in decoder.decode(container.demux(stream)):
                if pts is None or (pixels.width, pixels.height) != size:
                    return
                time = (pts - first.pts) * time_base
                position = int(times.searchsorted(time - _TIME_TOLERANCE))
                if position == len(times) or (
                    times[position] > time + _TIME_TOLERANCE
                ):
                    return
                yield Frame(layout, pixels, position, time, pts, 0)


def _decode_all(path: Path) -> Generator[Frame, None, None]:
    with Video(path) as video:
        yield from video
