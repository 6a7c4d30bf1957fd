"""Detects in a whole file, for the corrections that need complete tracks."""

from collections.abc import Iterator
from pathlib import Path

from mmfacedet.inference.anonymise.detection import RedactionDetector
from mmfacedet.inference.anonymise.frame_record import (
    FrameRecord,
    build_record,
)
from mmfacedet.inference.sources import Source
from mmfacedet.media.pages import Pages, read_pages
from mmfacedet.media.video.frame import Frame
from mmfacedet.media.video.loop import FrameImages, Progress, process_video


def scan_pages(pages: Pages, detector: RedactionDetector) -> list[FrameRecord]:
    return [
        build_record(page.shape, time, faces.detections, faces.face_count)
        for faces, page, time in zip(
            detector.detect_pages(pages),
            pages.pixels,
            pages.get_start_times(),
            strict=True,
        )
    ]


def scan_frames(
    frames: Iterator[FrameImages], detector: RedactionDetector
) -> Iterator[tuple[Frame, FrameRecord]]:
    for frame, faces in detector.detect_frames(frames):
        yield (
            frame,
            build_record(
                frame.shape, frame.time, faces.detections, faces.face_count
            ),
        )


def scan_file(
    path: Path, detector: RedactionDetector, progress: Progress | None = None
) -> list[FrameRecord]:
    """Return the record of each page or frame, and write nothing."""
    if not Source(path, path).is_video:
        return scan_pages(read_pages(path), detector)
    records = []

    def collect_records(frames: Iterator[FrameImages]) -> Iterator[Frame]:
        for frame, record in scan_frames(frames, detector):
            records.append(record)
            yield frame

    process_video(path, collect_records, progress=progress)
    return records
