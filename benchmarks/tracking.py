"""Identity switches and IDF1 beside supervision's ByteTrack."""

import argparse
import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from benchmarks.panning import RATE, iterate_photos
from benchmarks.photo_sets import read_widerface_records
from benchmarks.track_sequences import (
    TrueFrame,
    generate_crossing,
    generate_pan,
)
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.evaluation.assignment import solve_assignment
from mmfacedet.evaluation.widerface_overlap import compute_paired_iou
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.tracking.camera import (
    CameraMotion,
    CameraMotionEstimator,
)
from mmfacedet.inference.tracking.tracker import Tracker
from mmfacedet.inference.video_detection import CONTINUATION_FACTOR
from mmfacedet.inference.zoom import detect_faces
from mmfacedet.structures.detections import Detections

_GENERATORS = {'pans': generate_pan, 'crossings': generate_crossing}
_MIN_IOU = 0.5


class _Frame(NamedTuple):
    expected: Detections
    detections: Detections
    motion: CameraMotion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--data-root',
        required=True,
        type=Path,
        metavar='DIR',
        help='WIDER FACE; the clips are made from its training images',
    )
    parser.add_argument('--model', help='an exported model to use instead')
    parser.add_argument(
        '--clips', type=int, default=10, help='of each kind (default: 10)'
    )
    parser.add_argument(
        '--frames', type=int, default=60, help='of a clip (default: 60)'
    )
    parser.add_argument('--seed', type=int, default=0, help='default: 0')
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    if min(args.clips, args.frames) < 1:
        raise InputError('--clips and --frames must be positive')
    _import_supervision()
    detector = FaceDetector(args.model)
    trackers: dict[str, Callable[..., Iterator[Detections]]] = {
        'mmfacedet': _track_with_mmfacedet,
        'ByteTrack': _track_with_bytetrack,
        # Its default needs an IoU of 0.2, weighted by the score.
        'ByteTrack, loose': partial(_track_with_bytetrack, max_distance=0.95),
    }
    totals: dict[str, dict[str, Counter]] = {
        name: {clip_type: Counter() for clip_type in (*_GENERATORS, 'all')}
        for name in trackers
    }
    for clip_type, clip in _detect_in_clips(args, detector):
        expected = [frame.expected for frame in clip]
        for name, track_clip in trackers.items():
            actual = track_clip(clip, detector.score_threshold)
            counts = count_identity_errors(expected, actual)
            totals[name][clip_type].update(counts)
            totals[name]['all'].update(counts)
    return _build_report(totals)


def _import_supervision() -> ModuleType:
    with contextlib.suppress(ImportError):
        import supervision

        if hasattr(supervision, 'ByteTrack'):
            return supervision
    raise InputError(
        'This needs a supervision that has ByteTrack: '
        'pip install supervision==0.27.0'
    )


def _detect_in_clips(
    args: argparse.Namespace, detector: FaceDetector
) -> Iterator[tuple[str, list[_Frame]]]:
    records = read_widerface_records(args.data_root, 'train')
    photos = iterate_photos(records, args.seed)
    rng = np.random.default_rng(args.seed)
    for clip_type, generate_clip in _GENERATORS.items():
        for _ in range(args.clips):
            frames = generate_clip(photos, args.frames, rng)
            yield clip_type, _detect_in_clip(frames, detector)


def _detect_in_clip(
    frames: Iterable[TrueFrame], detector: FaceDetector
) -> list[_Frame]:
    camera = CameraMotionEstimator()
    min_score = detector.score_threshold * CONTINUATION_FACTOR
    return [
        _Frame(
            expected,
            detect_faces(detector.backend, image, min_score),
            camera.estimate_motion(image),
        )
        for image, expected in frames
    ]


def _track_with_mmfacedet(
    clip: list[_Frame], threshold: float
) -> Iterator[Detections]:
    tracker = Tracker()
    for index, (_, detections, motion) in enumerate(clip):
        is_reported = detections.scores >= threshold
        ids = tracker.assign_ids(detections, index / RATE, motion, is_reported)
        yield replace(detections, track_ids=ids)[is_reported]


def _track_with_bytetrack(
    clip: list[_Frame], threshold: float, max_distance: float = 0.8
) -> Iterator[Detections]:
    supervision = _import_supervision()

    # It starts tracks from 0.1 above its activation threshold.
    tracker = supervision.ByteTrack(
        track_activation_threshold=threshold - 0.1,
        minimum_matching_threshold=max_distance,
        frame_rate=RATE,
    )
    for _, detections, _ in clip:
        tracked = tracker.update_with_detections(
            supervision.Detections(
                detections.boxes, confidence=detections.scores
            )
        )
        result = Detections(
            tracked.xyxy, tracked.confidence, track_ids=tracked.tracker_id
        )
        yield result[result.scores >= threshold]


def count_identity_errors(
    expected: Iterable[Detections], actual: Iterable[Detections]
) -> dict[str, int]:
    """Compare the frames of one clip, which all have ``track_ids``.

    Returns:
        ``switches`` as in CLEAR MOT (Bernardin and Stiefelhagen, 2008), and
        IDF1's terms (Ristani et al., 2016): ``id_matches`` and ``boxes``, the
        number of expected and actual ones.
    """
    last_ids: dict[int, int] = {}
    overlap_counts: Counter[tuple[int, int]] = Counter()
    switch_count = box_count = 0
    for faces, tracked in zip(expected, actual, strict=True):
        assert faces.track_ids is not None and tracked.track_ids is not None
        box_count += len(faces) + len(tracked)
        ious = compute_paired_iou(
            faces.boxes.T[:, :, None], tracked.boxes.T[:, None]
        )
        rows, columns = np.nonzero(ious >= _MIN_IOU)
        face_ids, ids = faces.track_ids[rows], tracked.track_ids[columns]
        pairs = list(zip(face_ids.tolist(), ids.tolist(), strict=True))
        overlap_counts.update(pairs)
        # A pair that still overlaps is kept, whatever its IoU.
        is_kept = np.array([last_ids.get(a) == b for a, b in pairs])
        costs = -ious[rows, columns] - 100.0 * is_kept
        for face_id, track_id in solve_assignment(
            face_ids, ids, costs, 0
        ).items():
            switch_count += last_ids.get(face_id, track_id) != track_id
            last_ids[face_id] = track_id
    face_ids, ids = np.array(list(overlap_counts), int).reshape(-1, 2).T
    costs = -np.array(list(overlap_counts.values()))
    matches = solve_assignment(face_ids, ids, costs, 0)
    return dict(
        switches=switch_count,
        id_matches=sum(overlap_counts[pair] for pair in matches.items()),
        boxes=box_count,
    )


def _build_report(totals: dict[str, dict[str, Counter]]) -> CommandResult:
    data = {
        name: {
            clip_type: dict(
                switches=counts['switches'],
                idf1=2 * counts['id_matches'] / max(counts['boxes'], 1),
            )
            for clip_type, counts in clip_types.items()
        }
        for name, clip_types in totals.items()
    }
    header = ''.join(f'{clip_type:>17}' for clip_type in data['mmfacedet'])
    lines = [f'{"switches, IDF1":18}{header}'] + [
        f'{name:18}'
        + ''.join(
            f'{row["switches"]:9}{row["idf1"]:8.1%}'
            for row in clip_types.values()
        )
        for name, clip_types in data.items()
    ]
    return CommandResult(data, '\n'.join(lines))
