"""Reads and samples a video, and gives each frame's ``Faces``."""

import math
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.faces import Faces
from mmfacedet.inference.video_detection import VideoDetector
from mmfacedet.media.live_source import LiveSource

if TYPE_CHECKING:
    from mmfacedet.inference.detector import FaceDetector
    from mmfacedet.media.video.live import LiveVideo
    from mmfacedet.media.video.loop import FrameImages, Progress
    from mmfacedet.media.video.reader import Video

Item = TypeVar('Item')
# Containers round their timestamps to as little as a millisecond.
_TIME_TOLERANCE = 1e-3


@dataclass(frozen=True)
class VideoOptions:
    """The arguments of :meth:`FaceDetector.video` that have the same names."""

    every: float | None = None
    track: bool = False

    def __post_init__(self) -> None:
        if self.every is not None and not 0.001 <= self.every < math.inf:
            raise InputError(
                f'every must be at least 0.001 seconds, not {self.every}'
            )


class FrameDetector:
    """Turns one video's frames, which must come in order, into ``Faces``."""

    def __init__(
        self, detector: 'FaceDetector', path: Path, options: VideoOptions
    ) -> None:
        self._face_filter, self._path = detector.face_filter, path
        self._detector = VideoDetector(
            detector.backend,
            detector.score_threshold,
            detector.size,
            options.track,
        )

    def detect_frame(
        self, image: np.ndarray, index: int, time: float
    ) -> Faces:
        """Take (h, w, 3) uint8 BGR, and a time in seconds."""
        # Filtering comes last, so a face that leaves a region keeps its id.
        detections = self._face_filter.select_faces(
            self._detector.detect_faces(image, time), image.shape
        )
        origin: dict = dict(path=self._path, frame=index, time=time)
        return Faces(image=image, **vars(detections), **origin)


def detect_in_video(
    detector: 'FaceDetector', source: Path | LiveSource, options: VideoOptions
) -> Generator[Faces, None, None]:
    """See :meth:`FaceDetector.video`."""
    with open_samples(source, options.every) as (video, samples):
        frame_detector = FrameDetector(detector, video.path, options)
        for frame, images in samples:
            yield frame_detector.detect_frame(
                images[0], frame.index, frame.time
            )
    for note in video.notes:
        warnings.warn(f'{video.path}: {note}', stacklevel=2)


def select_samples(
    items: Iterable[Item],
    get_time: Callable[[Item], float],
    every: float | None,
) -> Iterator[Item]:
    """Yield the first item of each interval of ``every`` seconds, or all."""
    previous_interval = None
    for item in items:
        interval = every and (get_time(item) + _TIME_TOLERANCE) // every
        if not every or interval != previous_interval:
            yield item
        previous_interval = interval


def open_samples(
    source: Path | LiveSource,
    every: float | None,
    progress: 'Progress | None' = None,
) -> AbstractContextManager[
    tuple['Video | LiveVideo', Iterator['FrameImages']]
]:
    """Like ``open_frames``, with the frames that ``select_samples`` keeps."""
    # FFmpeg is slow to load, and images do not need it.
    from mmfacedet.media.video.loop import open_frames

    return open_frames(
        source,
        lambda frames: select_samples(frames, lambda f: f.time, every),
        progress,
    )
