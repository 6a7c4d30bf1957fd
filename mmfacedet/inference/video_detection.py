"""Detects in consecutive frames with the previous frame's help, and tracks."""

from dataclasses import replace

import numpy as np

from mmfacedet.inference.backends.base import Backend
from mmfacedet.inference.tracking.camera import CameraMotionEstimator
from mmfacedet.inference.tracking.tracker import Tracker
from mmfacedet.inference.video_zoom import KEYFRAME_INTERVAL, VideoZoom
from mmfacedet.inference.zoom import Size
from mmfacedet.structures.detections import Detections

# Detections from this fraction of the threshold on can continue a track.
CONTINUATION_FACTOR = 0.25


class VideoDetector:
    """Detects in the frames of one video, which must come in order.

    Args:
        threshold, size: As for ``detect_faces``.
        track: Whether the detections get ``track_ids``.
        keyframe_interval: Seconds between full detections; 0 for every frame.
    """

    def __init__(
        self,
        backend: Backend,
        threshold: float,
        size: Size = 'zoom',
        track: bool = False,
        keyframe_interval: float = KEYFRAME_INTERVAL,
    ) -> None:
        self._threshold = threshold
        self._camera = CameraMotionEstimator()
        self._tracker = Tracker() if track else None
        self._zoom = VideoZoom(
            backend,
            threshold * (CONTINUATION_FACTOR if track else 1),
            [size],
            keyframe_interval,
            proposal_score=threshold,
        )

    def detect_faces(self, image: np.ndarray, time: float) -> Detections:
        """Take (h, w, 3) uint8 BGR, and a time in seconds.

        Returns:
            The detections from the threshold on, by descending score.
        """
        motion = self._camera.estimate_motion(image)
        [detections] = self._zoom.detect_faces(image, time, motion)
        is_reported = detections.scores >= self._threshold
        if self._tracker:
            track_ids = self._tracker.assign_ids(
                detections, time, motion, is_reported
            )
            detections = replace(detections, track_ids=track_ids)
        return detections[is_reported]
