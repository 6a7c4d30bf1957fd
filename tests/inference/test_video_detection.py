import numpy as np
import pytest

from mmfacedet.inference.video_detection import VideoDetector
from tests.squares import SquareDetector, assert_same_boxes, paint_squares

SHAPE = 720, 1280


def make_boxes(index):
    """Return moving squares, one for each refinement scale."""
    corners = [(50, 50, 10), (200, 90, 30), (400, 90, 70), (700, 200, 300)]
    return [
        (x + 2 * index, y, x + 2 * index + side, y + side)
        for x, y, side in corners
    ]


def test_detect_faces_finds_and_tracks_all_sizes_with_fewer_pixels():
    pixel_counts = []
    for options in dict(keyframe_interval=0), {}:
        backend = SquareDetector()
        detector = VideoDetector(backend, 0.4, track=True, **options)
        ids = set()
        for index in range(10):
            image = paint_squares(*SHAPE, make_boxes(index))
            faces = detector.detect_faces(image, index / 30)
            assert_same_boxes(faces.boxes, make_boxes(index), 8)
            ids.add(tuple(faces.track_ids[faces.boxes[:, 0].argsort()]))
        assert len(ids) == 1
        pixel_counts.append(np.prod(backend.shapes, 1).sum())
    assert pixel_counts[1] < pixel_counts[0] / 2


@pytest.mark.parametrize('side, expected', [(10, 8), (60, 2), (250, 2)])
def test_detect_faces_finds_a_new_face_by_the_next_keyframe(side, expected):
    detector = VideoDetector(SquareDetector(), 0.4)
    box = 300, 300, 300 + side, 300 + side
    counts = [
        len(detector.detect_faces(paint_squares(*SHAPE, boxes), index / 30))
        for index, boxes in enumerate([[]] * 2 + [[box]] * 8)
    ]
    assert counts == [0] * expected + [1] * (10 - expected)


def test_detect_faces_runs_a_full_detection_after_a_size_change():
    detector = VideoDetector(SquareDetector(), 0.4)
    detector.detect_faces(paint_squares(*SHAPE, []), 0)
    image = paint_squares(600, 1280, [(50, 50, 60, 60)])
    assert len(detector.detect_faces(image, 0.01)) == 1
