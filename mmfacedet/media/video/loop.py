"""The loop that decodes, processes and encodes a video for every command."""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.media.atomic import FileWriter, replace_named_file
from mmfacedet.media.live_source import LiveSource
from mmfacedet.media.prefetch import prefetch_items
from mmfacedet.media.video.filters import FilterChain
from mmfacedet.media.video.frame import Frame
from mmfacedet.media.video.live import LiveVideo
from mmfacedet.media.video.reader import Video
from mmfacedet.media.video.writer import select_muxer, write_video

# A frame with its (h, w, 3) uint8 BGR images: one if it is progressive, and
# one for each field if it is interlaced.
FrameImages = tuple[Frame, list[np.ndarray]]
# Called with the number of frames read, and an estimate of the total.
Progress = Callable[[int, int | None], object]


class VideoResult(NamedTuple):
    """The number of frames, and messages about what could not be read."""

    frame_count: int
    notes: list[str]


def process_video(
    source: Path | LiveSource,
    transform: Callable[[Iterator[FrameImages]], Iterator[Frame]],
    output: Path | None = None,
    write_file: FileWriter = replace_named_file,
    audio: bool = True,
    progress: Progress | None = None,
) -> VideoResult:
    """Pass every frame through ``transform``, and encode what it yields.

    Args:
        transform: Yields each frame in order, possibly modified or delayed.
        output: None discards the frames.
        write_file: Gives ``output`` its name once it is complete.
        audio: Whether ``output`` gets the audio tracks.
    """
    with open_frames(source, progress=progress) as (video, decoded):
        frames = transform(decoded)
        if output is None:
            deque(frames, maxlen=0)
        else:
            select_muxer(video, output)
            with write_file(output) as temporary_path:
                write_video(video, frames, temporary_path, audio)
    return VideoResult(video.decoded_count, video.notes)


@contextlib.contextmanager
def open_frames(
    source: Path | LiveSource,
    select_frames: Callable[[Iterable[Frame]], Iterable[Frame]] = iter,
    progress: Progress | None = None,
) -> Iterator[tuple[Video | LiveVideo, Iterator[FrameImages]]]:
    """Decode on a thread, and convert only the selected frames to BGR."""
    video = (
        LiveVideo(source) if isinstance(source, LiveSource) else Video(source)
    )

    def report_progress(items: Iterable[FrameImages]) -> Iterator[FrameImages]:
        for item in items:
            if progress:
                progress(item[0].index + 1, video.frame_count)
            yield item

    with video:
        items = _attach_images(select_frames(video))
        # A prefetched live frame would be stale when its turn comes.
        if isinstance(video, Video):
            items = prefetch_items(items)
        # The decoding thread must end before its file is closed.
        with contextlib.closing(items):
            yield video, report_progress(items)


def _attach_images(
    frames: Iterable[Frame],
) -> Generator[FrameImages, None, None]:
    def get_parameters(frame: Frame) -> tuple[bool, int, int, str]:
        pixels = frame.pixels
        size = pixels.width, pixels.height
        return bool(pixels.interlaced_frame), *size, pixels.format.name

    for (is_interlaced, *_), run in itertools.groupby(frames, get_parameters):
        if is_interlaced:
            yield from _deinterlace_frames(run)
        else:
            yield from ((frame, [frame.to_bgr()]) for frame in run)


def _deinterlace_frames(frames: Iterator[Frame]) -> Iterator[FrameImages]:
    """Interpolate both fields of each frame. The filter lags by one frame."""
    previous = next(frames)
    chain = FilterChain(previous.pixels, 'bwdif=mode=send_field')
    chain.push(previous.pixels)
    for frame in itertools.chain(frames, [None]):
        first, second = chain.push(frame and frame.pixels)
        convert = previous.layout.convert_to_image
        yield previous, [convert(first), convert(second)]
        previous = frame or previous
