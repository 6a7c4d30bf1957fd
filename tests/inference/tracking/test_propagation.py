import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.inference.tracking.camera import CameraMotion
from mmfacedet.inference.tracking.propagation import (
    MAX_LOOKAHEAD,
    DetectedFrame,
    propagate_tracks,
)
from mmfacedet.structures.detections import Detections

FACE = np.array([100.0, 100, 120, 124])


def make_detections(boxes, score=1.0):
    boxes = np.reshape(boxes, (-1, 4))
    return Detections(boxes, np.full(len(boxes), score))


def propagate(observations, length, max_age):
    """Run on {frame: boxes}, and return each frame's boxes."""
    frames = (
        DetectedFrame(time, time, make_detections(observations.get(time, [])))
        for time in range(length)
    )
    times, results = zip(*propagate_tracks(frames, max_age), strict=True)
    assert times == tuple(range(length))
    return [detections.boxes for detections in results]


def covers(boxes, face):
    inside = (boxes[:, :2] <= face[:2] + 1e-6) & (
        boxes[:, 2:] >= face[2:] - 1e-6
    )
    return inside.all(1).any()


def test_one_observation_propagates_both_ways_up_to_max_age():
    boxes = propagate({5: FACE}, 12, max_age=3)
    assert [len(b) for b in boxes] == [0, 0, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0]
    assert (np.vstack(boxes) == FACE).all()


def test_propagate_tracks_keeps_track_ids_and_nearest_scores():
    other = FACE + 300
    detected = [
        Detections(np.array(boxes).reshape(-1, 4), np.array(scores), points)
        for boxes, scores, points in [
            ([FACE, other], [0.9, 0.5], np.ones((2, 5, 2))),
            ([other], [0.6], np.ones((1, 5, 2))),
            ([], [], np.ones((0, 5, 2))),
            ([other, FACE], [0.7, 0.3], np.ones((2, 5, 2))),
        ]
    ]
    frames = map(DetectedFrame, range(4), range(4), detected)
    results = [result for _, result in propagate_tracks(frames, 3)]
    assert [result.track_ids.tolist() for result in results] == [
        [0, 1],
        [1, 0],
        [0, 1],
        [1, 0],
    ]
    assert results[1].scores.tolist() == [0.6, 0.9]
    assert results[2].scores.tolist() == [0.3, 0.6]
    assert np.isnan(results[1].landmarks).all((1, 2)).tolist() == [False, True]


def test_zero_max_age_adds_no_boxes():
    boxes = propagate({0: FACE, 2: FACE}, 3, max_age=0)
    assert [len(b) for b in boxes] == [1, 0, 1]


def test_gap_is_interpolated_linearly():
    path = {time: FACE + 6 * time for time in range(12)}
    seen = {time: path[time] for time in (0, 1, 2, 9, 10, 11)}
    for time, boxes in enumerate(propagate(seen, 12, max_age=10)):
        np.testing.assert_allclose(boxes, [path[time]])


def test_extrapolated_box_covers_moving_and_stopped_face():
    seen = {time: FACE + 10 * time for time in (4, 5)}
    boxes = propagate(seen, 10, max_age=5)
    np.testing.assert_allclose(boxes[8], [[150, 150, 200, 204]])
    np.testing.assert_allclose(boxes[1], [[110, 110, 160, 164]])


def test_adjacent_detection_does_not_end_a_track():
    neighbour = FACE + np.array([18, 0, 18, 0])
    seen = {0: FACE, 1: FACE, **dict.fromkeys(range(2, 8), neighbour)}
    for boxes in propagate(seen, 8, max_age=4)[:6]:
        assert covers(boxes, FACE)


@given(
    st.sets(st.integers(0, 19), min_size=2),
    st.tuples(st.floats(-2, 2), st.floats(-2, 2)),
)
def test_face_at_constant_velocity_is_always_covered(times, velocity):
    times |= {8, 9, 10}
    path = {time: FACE + np.tile(velocity, 2) * time for time in range(20)}
    boxes = propagate({time: path[time] for time in times}, 20, max_age=20)
    assert all(covers(boxes[time], path[time]) for time in path)


def test_only_frames_within_max_age_are_buffered():
    read = 0

    def frames():
        nonlocal read
        for read in range(300):
            yield DetectedFrame(
                read, read, make_detections(FACE + 50 * (read % 7))
            )

    lags = [read - time for time, _ in propagate_tracks(frames(), 5)]
    assert max(lags) == 5


def test_propagate_tracks_bounds_its_buffer_at_a_high_frame_rate():
    read_count = 0

    def generate_frames():
        nonlocal read_count
        for read_count in range(400):
            detections = make_detections(FACE)[: int(read_count == 0)]
            yield DetectedFrame(read_count, read_count / 1000, detections)

    results = [
        (read_count - index, len(boxes))
        for index, boxes in propagate_tracks(generate_frames(), 0.3)
    ]
    lags, box_counts = zip(*results, strict=True)
    assert max(lags) == MAX_LOOKAHEAD
    assert box_counts == (1,) * 301 + (0,) * 99


def count_boxes(scores, cut_index=None):
    """Run on one face's score in each frame; 0 is a miss, 0.3 is accepted."""
    frames = (
        DetectedFrame(
            index,
            index,
            make_detections([FACE] if score else [], score),
            score >= 0.3,
            CameraMotion(is_scene_change=index == cut_index),
        )
        for index, score in enumerate(scores)
    )
    return [len(faces) for _, faces in propagate_tracks(frames, 2, 0.6)]


@pytest.mark.parametrize(
    'scores, expected',
    [
        ([0, 0, 0.4, 0, 0], [0, 0, 1, 0, 0]),
        ([0.4, 0.4, 0.4, 0, 0], [1, 1, 1, 1, 1]),
        ([0, 0, 0.7, 0, 0], [1, 1, 1, 1, 1]),
        ([0.7, 0.7] + [0.1] * 6, [1] * 8),
        ([0.4, 0.4] + [0.1] * 3, [1, 1, 0, 0, 0]),
    ],
)
def test_propagate_tracks_extends_only_confirmed_tracks(scores, expected):
    assert count_boxes(scores) == expected


def test_propagate_tracks_stops_at_a_scene_change_both_ways():
    assert count_boxes([0, 1, 0, 0], cut_index=2) == [1, 1, 0, 0]
    assert count_boxes([0, 0, 1, 0], cut_index=2) == [0, 0, 1, 1]


@pytest.mark.parametrize('face_shift', [30, 0])
def test_propagate_tracks_follows_a_face_during_a_pan(face_shift):
    """The face is fixed either in the scene or in the image."""
    path = [FACE + np.array([1, 0, 1, 0]) * face_shift * t for t in range(8)]
    camera_shift = face_shift or 3
    frames = (
        DetectedFrame(
            box,
            time,
            make_detections(box)[: int(time < 5)],
            motion=CameraMotion(shift=camera_shift),
        )
        for time, box in enumerate(path)
    )
    for expected, faces in propagate_tracks(frames, 3):
        np.testing.assert_allclose(faces.boxes, [expected])
