import itertools

import numpy as np
import pytest

from benchmarks.track_sequences import generate_crossing, generate_pan
from benchmarks.tracking import count_identity_errors
from mmfacedet.structures.detections import Detections
from tests.squares import paint_squares


def make_frames(*frame_ids):
    """Each frame has two fixed boxes; an id of None omits its box."""
    boxes = np.array([[0, 0, 20, 20], [50, 0, 70, 20]])
    return [
        Detections(
            boxes, np.ones(2), track_ids=np.array([i or 0 for i in ids])
        )[[i is not None for i in ids]]
        for ids in frame_ids
    ]


def test_count_identity_errors_counts_a_swap_twice_and_a_gap_never():
    expected = make_frames(*[(0, 1)] * 4)
    actual = make_frames((5, 6), (5, None), (5, 6), (6, 5))
    assert count_identity_errors(expected, actual) == dict(
        switches=2, id_matches=5, boxes=15
    )


@pytest.mark.parametrize('generate_clip', [generate_pan, generate_crossing])
def test_generated_boxes_lie_on_the_faces(generate_clip):
    boxes = np.array([(x, 200, x + 50, 250) for x in range(200, 700, 100)])
    photos = itertools.repeat((paint_squares(500, 900, boxes), boxes))
    for image, faces in generate_clip(photos, 3, np.random.default_rng(0)):
        # The last face is in front of the others.
        x1, y1, x2, y2 = faces.boxes[-1].round().astype(int)
        assert image[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].min() == 255
        assert image[y1 - 3, x1:x2].max() == 0
