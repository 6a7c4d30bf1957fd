"""Propagates boxes into the frames in which the detector misses a face."""

import bisect
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mmfacedet.inference.blur_defaults import MIN_OBSERVATIONS
from mmfacedet.inference.tracking.camera import NO_MOTION, CameraMotion
from mmfacedet.inference.tracking.tracker import Tracker
from mmfacedet.structures.detections import Detections, concatenate_detections
from mmfacedet.structures.landmarks import LANDMARKS

# The most frames that are buffered, which limits propagation back in time.
MAX_LOOKAHEAD = 120
# However low the frame rate, a box is propagated over this many frames.
_MIN_FRAMES = 2
# Velocity is measured over this many observations, which smooths box jitter.
_VELOCITY_SPAN = 5


class DetectedFrame(NamedTuple):
    """One frame's input to :func:`propagate_tracks`.

    Attributes:
        item: Is passed through.
        time: In seconds.
        is_accepted: (n,) or one value. The other detections are kept only if
            they continue a track that has reached ``confident_score``.
        motion: The camera's, since the previous frame.
    """

    item: Any
    time: float
    detections: Detections
    is_accepted: np.ndarray | bool = True
    motion: CameraMotion = NO_MOTION

    def get_accepted_mask(self) -> np.ndarray:
        return np.full(len(self.detections), self.is_accepted)


def propagate_tracks(
    frames: Iterable[DetectedFrame], max_age: float, confident_score: float = 0
) -> Iterator[tuple[Any, Detections]]:
    """Add to each frame the faces detected shortly before or after it.

    No box is propagated across a scene change.

    Args:
        max_age: Seconds that a box is propagated each way, rounded up to a
            frame. Only the items within it are buffered.
        confident_score: A track is propagated once a detection has this
            score, or once it has ``MIN_OBSERVATIONS`` detections.

    Yields:
        The same items in order, each with its kept detections and then the
        propagated ones, all with ``track_ids``. A propagated box has the
        score of its track's nearest observation, and NaN for landmarks. With
        a ``max_age`` of 0, nothing is tracked.
    """
    buffer = _FrameBuffer(max_age, confident_score)
    for frame in frames:
        if not max_age:
            yield frame.item, frame.detections[frame.get_accepted_mask()]
            continue
        if frame.motion.is_scene_change:
            yield from buffer.flush_frames()
        buffer.add_frame(frame)
        while buffer.is_full():
            yield buffer.pop_frame()
    yield from buffer.flush_frames()


class _Observation(NamedTuple):
    """A detection in a track.

    Attributes:
        box: (4,) corners in pixels.
        offset: The camera's total shift x, y, x, y up to this frame.
    """

    frame: int
    box: np.ndarray
    offset: np.ndarray
    score: float


class _Track:
    """One face's recent observations.

    Velocity is per frame, not per second, so that a pause in the timestamps
    does not extrapolate a box across the image.
    """

    def __init__(self) -> None:
        self.observations: list[_Observation] = []
        self.is_confident = self.is_confirmed = False

    def add_observation(
        self, observation: _Observation, is_confident: bool
    ) -> None:
        self.observations.append(observation)
        self.is_confident |= bool(is_confident)
        self.is_confirmed |= (
            self.is_confident or len(self.observations) >= MIN_OBSERVATIONS
        )

    def count_until(self, frame: int) -> int:
        """Return the number of observations up to and including ``frame``."""
        return bisect.bisect(self.observations, frame, key=lambda o: o.frame)

    def discard_before(self, frame: int) -> None:
        stale_count = self.count_until(frame) - _VELOCITY_SPAN
        del self.observations[: max(stale_count, 0)]

    def _extrapolate_box(
        self, near: int, far: int, frame: int, offset: np.ndarray
    ) -> np.ndarray:
        """Move observation ``near`` to ``frame``, which has ``offset``.

        The velocity is that between the observations ``far`` and ``near``.
        """
        start = self.observations[min(max(far, 0), len(self.observations) - 1)]
        end = self.observations[near]
        box = end.box + offset - end.offset
        if start is end:
            return box
        shift = (end.box - end.offset) - (start.box - start.offset)
        factor = (frame - end.frame) / (end.frame - start.frame)
        return box + (shift + shift[[2, 3, 0, 1]]) * (factor / 2)

    def predict_box(
        self, frame: int, offset: np.ndarray, frame_range: range
    ) -> tuple[np.ndarray, float] | None:
        """Return corners around the likely boxes in ``frame``, and a score.

        None if the face was detected in that frame, or in none of
        ``frame_range``.
        """
        observations, after = self.observations, self.count_until(frame)
        if after and observations[after - 1].frame == frame:
            return None
        directions = {
            near: direction
            for near, direction in ((after - 1, -1), (after, 1))
            if 0 <= near < len(observations)
        }
        neighbours = [observations[near] for near in directions]
        if not any(other.frame in frame_range for other in neighbours):
            return None
        candidates = [
            self._extrapolate_box(
                near, near + direction * (_VELOCITY_SPAN - 1), frame, offset
            )
            for near, direction in directions.items()
        ]
        nearest = min(neighbours, key=lambda other: abs(other.frame - frame))
        if len(neighbours) == 2:
            # Between two observations the face may move linearly.
            other_box = self._extrapolate_box(after - 1, after, frame, offset)
        else:
            # Past one it may stop, relative to the scene or to the camera.
            other_box = min(
                (nearest.box + offset - nearest.offset, nearest.box),
                key=lambda box: abs(box - candidates[0]).sum(),
            )
        corners = np.array([*candidates, other_box])
        box = np.hstack((corners[:, :2].min(0), corners[:, 2:].max(0)))
        return box, nearest.score


class _FrameBuffer:
    """Delays frames by ``max_age``, so that tracks extend backwards too."""

    def __init__(self, max_age: float, confident_score: float) -> None:
        self._max_age = max_age - 1e-9  # Differences of times are inexact.
        self._confident_score = confident_score
        # A gap is filled from both ends.
        self._tracker = Tracker(2 * max_age)
        self._tracks: dict[int, _Track] = {}
        self._frames: deque[tuple[Any, float, Detections, np.ndarray]]
        self._frames = deque()
        # The times of the popped frames whose detections are still propagated.
        self._history: deque[float] = deque()
        self._popped_count = 0
        self._offset = np.zeros(4)

    def add_frame(self, frame: DetectedFrame) -> None:
        item, time, detections, _, motion = frame
        index = self._popped_count + len(self._frames)
        self._offset = self._offset + self._get_camera_shift(motion)
        is_kept = frame.get_accepted_mask()
        track_ids = self._tracker.assign_ids(detections, time, motion, is_kept)
        for row, track_id in enumerate(track_ids.tolist()):
            track = self._tracks.get(track_id) or _Track()
            is_kept[row] |= track.is_confident
            if is_kept[row]:
                self._tracks[track_id] = track
                box, score = detections.boxes[row], detections.scores[row]
                track.add_observation(
                    _Observation(index, box, self._offset, score),
                    score >= self._confident_score,
                )
        kept = replace(detections, track_ids=track_ids)[is_kept]
        self._frames.append((item, time, kept, self._offset))

    def _get_camera_shift(self, motion: CameraMotion) -> np.ndarray:
        """Return the (4,) shift x, y, x, y of the tracks' mean box."""
        boxes = [track.observations[-1].box for track in self._tracks.values()]
        box = np.mean(boxes or [np.zeros(4)], 0)
        shift = motion.move_boxes(box[None])[0] - box
        return (shift + shift[[2, 3, 0, 1]]) / 2

    def is_full(self) -> bool:
        frames = self._frames
        return len(frames) > MAX_LOOKAHEAD or (
            len(frames) > _MIN_FRAMES
            and frames[-1][1] - frames[0][1] >= self._max_age
        )

    def flush_frames(self) -> Iterator[tuple[Any, Detections]]:
        """Pop all frames, and end all tracks."""
        while self._frames:
            yield self.pop_frame()
        self._tracks.clear()

    def pop_frame(self) -> tuple[Any, Detections]:
        item, time, detected, offset = self._frames.popleft()
        frame, history = self._popped_count, self._history
        self._popped_count += 1
        while (
            len(history) > _MIN_FRAMES and time - history[1] >= self._max_age
        ):
            history.popleft()
        first = frame - len(history)
        history.append(time)
        # Frames after a pause may be buffered past this frame's range.
        ahead = bisect.bisect_left(
            self._frames, self._max_age, key=lambda later: later[1] - time
        )
        frame_range = range(first, frame + max(ahead + 1, _MIN_FRAMES) + 1)
        predictions = {}
        for track_id, track in list(self._tracks.items()):
            if track.observations[-1].frame < first:
                del self._tracks[track_id]
            elif track.is_confirmed and (
                prediction := track.predict_box(frame, offset, frame_range)
            ):
                predictions[track_id] = prediction
            track.discard_before(frame)
        return item, _append_predictions(detected, predictions)


def _append_predictions(
    detected: Detections, predictions: dict[int, tuple[np.ndarray, float]]
) -> Detections:
    """Take the (4,) corners and the score for each track id."""
    if not predictions:
        return detected
    boxes, scores = zip(*predictions.values(), strict=True)
    landmarks = None
    if detected.landmarks is not None:
        landmarks = np.full((len(boxes), LANDMARKS, 2), np.nan, np.float32)
    predicted = Detections(
        np.array(boxes),
        np.array(scores),
        landmarks,
        track_ids=np.array(list(predictions)),
    )
    return concatenate_detections([detected, predicted])
