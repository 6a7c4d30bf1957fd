"""Decides where the faces to redact are: in an image, in pages or in video."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from mmfacedet.inference.anonymise.areas import expand_boxes
from mmfacedet.inference.blur_defaults import VIDEO_COARSE_SIDE
from mmfacedet.inference.confirmation import ScoreRule
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.tracking.camera import CameraMotionEstimator
from mmfacedet.inference.tracking.propagation import (
    DetectedFrame,
    propagate_tracks,
)
from mmfacedet.inference.video_zoom import KEYFRAME_INTERVAL, VideoZoom
from mmfacedet.inference.zoom import Size, detect_faces
from mmfacedet.media.pages import Pages, composite_on_grey
from mmfacedet.media.video.frame import Frame
from mmfacedet.media.video.loop import FrameImages
from mmfacedet.structures.detections import Detections, concatenate_detections

Item = TypeVar('Item')


class FrameFaces(NamedTuple):
    """The faces of one image, page or frame.

    Attributes:
        detections: Everything to redact, without the margin, in displayed
            pixels. With tracking, each row has a track id.
        face_count: The number to report. It leaves out propagated boxes and
            second boxes of one face.
    """

    detections: Detections
    face_count: int


class RedactionDetector:
    """Runs the detection passes, merges them, and tracks the result.

    Args:
        detector: Provides the back end, the score threshold and the size.
        margin: What the caller adds on each side of a box, as a fraction of
            its size.
        carry: Seconds for which a box is propagated each way; 0 disables
            tracking.
        is_threshold_fixed: Whether the user stated the threshold, so that it
            alone decides.
    """

    def __init__(
        self,
        detector: FaceDetector,
        margin: float,
        carry: float,
        is_threshold_fixed: bool = False,
    ) -> None:
        self.detector, self.margin, self.carry = detector, margin, carry
        self._is_threshold_fixed = is_threshold_fixed

    def detect_pages(self, pages: Pages) -> Iterator[FrameFaces]:
        """Yield each page's faces, tracked if the pages are an animation.

        The caller may modify a page once its faces are yielded.
        """
        if not pages.durations:
            return map(self._detect_in_still, pages.pixels)
        timed = (
            (None, time, _get_page_images(page))
            for page, time in zip(
                pages.pixels, pages.get_start_times(), strict=True
            )
        )
        return (faces for _, faces in self._detect_in_sequence(timed))

    def detect_frames(
        self, frames: Iterable[FrameImages]
    ) -> Iterator[tuple[Frame, FrameFaces]]:
        """Yield every frame in order, with boxes in its own ``shape``."""
        return self._detect_in_sequence(
            (frame, frame.time, images) for frame, images in frames
        )

    def _get_score_rule(self) -> ScoreRule:
        threshold = self.detector.score_threshold
        return ScoreRule(threshold, self._is_threshold_fixed)

    def _detect_in_still(self, page: np.ndarray) -> FrameFaces:
        rule, backend = self._get_score_rule(), self.detector.backend
        passes = []
        for image, size in itertools.product(
            _get_page_images(page), _get_pass_sizes(self.detector.size)
        ):
            candidates = detect_faces(
                backend, image, rule.candidate_score, size
            )
            passes.append(rule.rescore_small(backend, image, candidates))
        accepted = [rule.select_accepted(part) for part in passes]
        return self._merge_passes(accepted)

    def _detect_in_sequence(
        self, frames: Iterable[tuple[Item, float, list[np.ndarray]]]
    ) -> Iterator[tuple[Item, FrameFaces]]:
        """Take items with their times and (h, w, 3) BGR versions."""
        rule = self._get_score_rule()
        camera = CameraMotionEstimator()
        # A face that a keyframe finds must be propagated back to the last one
        # of the same size, which is two intervals earlier.
        interval = min(KEYFRAME_INTERVAL, self.carry * 0.4)
        zooms: dict[int, VideoZoom] = defaultdict(
            lambda: VideoZoom(
                self.detector.backend,
                rule.candidate_score,
                _get_pass_sizes(self.detector.size),
                interval,
                rule.rescore_small,
                rule.threshold,
                VIDEO_COARSE_SIDE,
            )
        )
        # Tracks are in the first frame's pixels, since the size may change.
        track_shape: tuple[int, ...] = ()

        def detect_in_frame(
            item: Item, time: float, images: list[np.ndarray]
        ) -> DetectedFrame:
            nonlocal track_shape
            shape = images[0].shape[:2]
            track_shape = track_shape or shape
            motion = camera.estimate_motion(images[0])
            passes = [
                part
                for index, image in enumerate(images)
                for part in zooms[index].detect_faces(image, time, motion)
            ]
            # Propagation replaces the lowest scores of a crowd.
            parts = (part[part.scores >= rule.threshold] for part in passes)
            accepted, face_count = self._merge_passes(
                list(map(rule.select_accepted, parts))
            )
            # The rest can continue a track, if no accepted box covers them.
            merged = self._merge_passes([accepted, *passes]).detections
            boxes = rescale_boxes(merged.boxes, shape, track_shape)
            motion = motion._replace(
                shift=motion.shift * track_shape[1] / shape[1]
            )
            detections = Detections(boxes, merged.scores)
            is_accepted = np.arange(len(merged)) < len(accepted)
            return DetectedFrame(
                (item, shape, face_count),
                time,
                detections,
                is_accepted,
                motion,
            )

        for (item, shape, face_count), tracked in propagate_tracks(
            itertools.starmap(detect_in_frame, frames),
            self.carry,
            rule.confident_score,
        ):
            boxes = rescale_boxes(tracked.boxes, track_shape, shape)
            yield item, FrameFaces(replace(tracked, boxes=boxes), face_count)

    def _merge_passes(self, passes: list[Detections]) -> FrameFaces:
        """Merge the detections of several passes over one frame.

        A box is dropped only if it lies within half the margin of a box from
        an earlier pass, so every box ends up redacted.

        Returns:
            The detections, and the largest count of any one pass.
        """
        merged = passes[0]
        for detections in passes[1:]:
            boxes = detections.boxes
            covered = expand_boxes(merged.boxes, self.margin / 2)
            is_inside = (boxes[:, None, :2] >= covered[:, :2]) & (
                boxes[:, None, 2:] <= covered[:, 2:]
            )
            is_new = ~np.any(is_inside.all(2), axis=1)
            merged = concatenate_detections([merged, detections[is_new]])
        return FrameFaces(merged, max(map(len, passes)))


def _get_pass_sizes(size: Size) -> list[Size]:
    """Add zoom to the size ``'original'``.

    Zoom starts downscaled, which averages out the noise, dither or halftone
    that masks a face at the original size.
    """
    return [size, 'zoom'] if size == 'original' else [size]


def _get_page_images(page: np.ndarray) -> list[np.ndarray]:
    """Return the (h, w, 3) BGR versions of a BGR or BGRA page."""
    if page.shape[2] == 3:
        return [page]
    # A face may be in the colour channels, or in the alpha channel alone.
    return [np.ascontiguousarray(page[..., :3]), composite_on_grey(page, 128)]


def rescale_boxes(
    boxes: np.ndarray, shape: tuple[int, ...], new_shape: tuple[int, ...]
) -> np.ndarray:
    """Map (n, 4) corners between images of two (height, width) shapes."""
    return boxes * np.tile(np.divide(new_shape, shape)[::-1], 2)
