import numpy as np
import pytest

from mmfacedet.structures.detections import Detections, concatenate_detections


@pytest.fixture
def detections():
    return Detections(
        np.float32([[0, 0, 4, 2], [1, 1, 3, 8], [5, 5, 6, 6]]),
        np.float32([0.75, 0.5, 0.25]),
        np.arange(3, dtype=np.float32).repeat(10).reshape(3, 5, 2),
        track_ids=np.array([7, 8, 9]),
        labels=np.array([1, 0, 1]),
        class_names=('a', 'b'),
    )


@pytest.mark.parametrize(
    ('index', 'rows'),
    [
        (slice(0), []),
        (-1, [2]),
        ([2, 0], [2, 0]),
        (np.array([False, True, True]), [1, 2]),
    ],
)
def test_indexing_selects_same_rows_of_every_array(detections, index, rows):
    expected = {
        name: value if name == 'class_names' else value[rows]
        for name, value in vars(detections).items()
    }
    np.testing.assert_equal(vars(detections[index]), expected)
    assert len(detections[index]) == len(rows)


def test_get_long_sides_returns_width_or_height(detections):
    assert detections.get_long_sides().tolist() == [4, 7, 1]


def test_concatenate_detections_restores_split_rows(detections):
    parts = [detections[:1], detections[:0], detections[1:]]
    actual = concatenate_detections(parts)
    np.testing.assert_equal(vars(actual), vars(detections))


def test_concatenate_detections_rejects_partial_landmarks(detections):
    boxes_only = Detections(detections.boxes, detections.scores)
    assert concatenate_detections([boxes_only] * 2).landmarks is None
    with pytest.raises(ValueError, match='landmarks is None in 1 of 2'):
        concatenate_detections([detections, boxes_only])
