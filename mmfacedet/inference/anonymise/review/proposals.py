"""Detects in a source, and builds the entries of its first review."""

import contextlib
import copy
import json
from pathlib import Path
from typing import Any

import numpy as np

from mmfacedet.inference.anonymise.areas import compute_overlaps, expand_boxes
from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
from mmfacedet.inference.anonymise.detection import RedactionDetector
from mmfacedet.inference.anonymise.faces_file import (
    check_box,
    compute_fingerprint,
)
from mmfacedet.inference.anonymise.frame_record import NO_TRACK, FrameRecord
from mmfacedet.inference.anonymise.scanning import scan_file
from mmfacedet.inference.sources import escape_path
from mmfacedet.media.video.loop import Progress

# Suggestions are detected at this fraction of the score threshold.
_THRESHOLD_FACTOR = 0.5
# A box of which a redacted area contains this fraction is not suggested.
_COVERED_FRACTION = 0.6


def propose_entries(
    source: Path, blurrer: FaceBlurrer, progress: Progress
) -> list[str]:
    """Return a source's ``FacesFile.entries``.

    They redact what ``blurrer`` would. What only a second pass with a lower
    threshold finds is listed as ``suggested``, and stays visible.

    Args:
        progress: Counts a video's frames over both passes.
    """
    fingerprint = compute_fingerprint(source)
    margin = blurrer.style.margin
    sensitive = copy.copy(blurrer.detector)
    sensitive.score_threshold *= _THRESHOLD_FACTOR
    records = scan_file(
        source,
        blurrer.redaction_detector,
        lambda count, total: progress(count, total and 2 * total),
    )
    candidates = scan_file(
        source,
        RedactionDetector(
            sensitive, margin, blurrer.carry, is_threshold_fixed=True
        ),
        lambda count, _: progress(len(records) + count, 2 * len(records)),
    )
    id_offset = 1 + max(r.get_track_ids().max(initial=-1) for r in records)
    entries = []
    for index, (record, candidate) in enumerate(
        zip(records, candidates, strict=True)
    ):
        covered = expand_boxes(record.faces.boxes, margin)
        suggestions = [
            dict(face, keep=True, suggested=True)
            for face in _describe_faces(candidate, id_offset)
            if compute_overlaps(np.array(face['box']), covered)[1].max(
                initial=0
            )
            < _COVERED_FRACTION
        ]
        entry: dict[str, Any] = dict(file=escape_path(source))
        if not index:
            entry['fingerprint'] = fingerprint
        if len(records) > 1:
            entry.update(frame=index, time=round(record.time, 3))
        entry.update(width=record.shape[1], height=record.shape[0])
        entry['faces'] = _describe_faces(record, 0) + suggestions
        entries.append(json.dumps(entry))
    return entries


def _describe_faces(record: FrameRecord, id_offset: int) -> list[dict]:
    """Return the faces as JSON data, without the boxes that are not valid.

    A propagated box may have left the frame.
    """
    faces = []
    for box, score, track_id in zip(
        record.faces.boxes.astype(float).round(1).tolist(),
        record.faces.scores.astype(float).round(4).tolist(),
        record.get_track_ids().tolist(),
        strict=True,
    ):
        with contextlib.suppress(ValueError):
            check_box(box, *record.shape[::-1])
            faces.append(dict(box=box, score=score))
            if track_id != NO_TRACK:
                faces[-1]['id'] = int(track_id + id_offset)
    return faces
