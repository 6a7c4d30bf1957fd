import numpy as np

from mmfacedet.inference.tracking.camera import NO_MOTION, CameraMotion
from mmfacedet.inference.tracking.tracker import Tracker
from mmfacedet.structures.detections import Detections


def assign_ids(tracker, index, lefts, motion=NO_MOTION, can_start=True):
    """Add frame ``index`` of 30 a second, with 20-pixel faces in a row."""
    boxes = np.reshape([(x, 0, x + 20, 20) for x in lefts], (-1, 4))
    detections = Detections(boxes, np.ones(len(boxes)))
    ids = tracker.assign_ids(detections, index / 30, motion, can_start)
    return ids.tolist()


def test_assign_ids_keeps_ids_through_a_crossing_with_occlusion():
    tracker = Tracker()
    for index in range(40):
        lefts = [3 * index, 120 - 3 * index]
        count = 1 if abs(lefts[0] - lefts[1]) < 20 else 2
        assert assign_ids(tracker, index, lefts[:count]) == [0, 1][:count]


def test_assign_ids_keeps_ids_in_a_pan_by_the_face_spacing():
    tracker = Tracker()
    for index in range(5):
        lefts = np.array([0, 30, 60]) + 30 * index
        ids = assign_ids(tracker, index, lefts, CameraMotion(shift=30))
        assert ids == [0, 1, 2]


def test_assign_ids_follows_a_confident_face_past_a_nearer_weak_box():
    tracker = Tracker()
    for index in range(10):
        assign_ids(tracker, index, [0])
    boxes = np.array([[2, 0, 22, 20], [0, 8, 20, 28]])
    detections = Detections(boxes, np.array([0.5, 0.98]))
    assert tracker.assign_ids(detections, 10 / 30).tolist() == [1, 0]


def test_assign_ids_starts_a_new_track_after_max_age():
    tracker = Tracker(max_age=0.5)
    observed = 0, 1, 15, 35
    ids = [assign_ids(tracker, i, [0] * (i in observed)) for i in range(36)]
    assert [ids[index] for index in observed] == [[0], [0], [0], [1]]


def test_assign_ids_starts_a_new_track_after_a_scene_change():
    tracker = Tracker()
    assign_ids(tracker, 0, [0])
    cut = CameraMotion(is_scene_change=True)
    assert assign_ids(tracker, 1, [0], cut) == [1]


def test_assign_ids_lets_low_scores_continue_but_not_start_tracks():
    tracker = Tracker()
    assign_ids(tracker, 0, [0])
    assign_ids(tracker, 1, [0])
    assert assign_ids(tracker, 2, [100, 1], can_start=False) == [-1, 0]
