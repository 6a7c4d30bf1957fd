import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.errors import InputError
from mmfacedet.inference.face_filter import FaceFilter
from mmfacedet.structures.detections import Detections

SHAPE = 100, 200, 3


def make_detections(boxes):
    boxes = np.float32(boxes).reshape(-1, 4)
    return Detections(boxes, np.linspace(1, 0.5, len(boxes)))


@given(st.lists(st.integers(1, 50)), st.integers(0, 50), st.integers(1, 5))
def test_select_faces_returns_largest_first(sides, min_size, max_count):
    detections = make_detections([(0, 0, 1, side) for side in sides])
    actual = FaceFilter(min_size, max_count).select_faces(detections, SHAPE)
    expected = sorted((s for s in sides if s >= min_size), reverse=True)
    assert actual.boxes[:, 3].tolist() == expected[:max_count]


@pytest.mark.parametrize(
    ('regions', 'expected'),
    [
        ([[(0, 0), (100, 0), (0, 100)]], [10]),
        ([(100, 100, 0, 0)], [10, 80]),
        ([(0.5, 0, 1, 0.5)], [150]),
        ([(0, 0, 100, 100), (50, 0, 200, 100)], [10, 80, 150]),
    ],
)
def test_select_faces_keeps_centres_in_regions(regions, expected):
    detections = make_detections(
        [(10, 10, 20, 20), (80, 80, 110, 110), (150, 10, 160, 20)]
    )
    actual = FaceFilter(regions=regions).select_faces(detections, SHAPE)
    assert actual.boxes[:, 0].tolist() == expected


@pytest.mark.parametrize(
    'region', [5, 'left', (1, 2, 3), (0, 0, 1, 1, 2, 2), (0, 0, np.nan, 1)]
)
def test_face_filter_rejects_region_without_area(region):
    with pytest.raises(InputError, match='Each region is'):
        FaceFilter(regions=[region])
