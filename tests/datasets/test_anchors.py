import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.datasets.anchors import (
    compute_face_sizes,
    evaluate_anchors,
    fit_anchors,
)
from mmfacedet.errors import InputError


def random_faces(seed, count=60):
    rng = np.random.default_rng(seed)
    return np.exp(rng.uniform(1, 6, (count, 1)) + rng.random((count, 2)))


def test_fit_anchors_returns_geometric_mean_for_one_anchor():
    assert fit_anchors([[2, 4], [8, 25]], 1).tolist() == [[4, 10]]


def test_fit_anchors_separates_tiny_faces_among_large_ones():
    centres = np.array([[3, 4], [6, 8], [40, 30], [300, 400]])
    faces = np.repeat(centres, [200, 200, 50, 20], axis=0)
    anchors = fit_anchors(np.concatenate([faces * 1.1, faces / 1.1]), 4)
    np.testing.assert_allclose(anchors, centres)


@pytest.mark.slow
@given(st.integers(0, 1000), st.integers(1, 6))
def test_fit_anchors_returns_sorted_anchors_within_face_range(seed, count):
    faces = random_faces(seed)
    anchors = fit_anchors(faces, count, seed)
    assert anchors.shape == (count, 2)
    assert (np.diff(anchors.prod(axis=1)) >= 0).all()
    assert (anchors >= faces.min(axis=0) - 0.05).all()
    assert (anchors <= faces.max(axis=0) + 0.05).all()


def test_fit_anchors_is_deterministic_for_seed():
    faces = random_faces(0, 300)
    first, again, other = (fit_anchors(faces, 12, s) for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize(
    ('faces', 'count', 'message'),
    [
        (np.empty((0, 2)), 1, '1 anchors to 0 distinct'),
        ([[4, 5]] * 9, 2, '2 anchors to 1 distinct'),
        ([[4, 5]], 0, '0 anchors'),
        ([[4, 0]], 1, 'positive'),
        ([[4, np.inf]], 1, 'finite'),
    ],
)
def test_fit_anchors_rejects_infeasible_input(faces, count, message):
    with pytest.raises(InputError, match=message):
        fit_anchors(faces, count)


@pytest.mark.parametrize(('max_ratio', 'matched'), [(4, 0.75), (4.1, 1)])
def test_evaluate_anchors_matches_worked_example(max_ratio, matched):
    anchors = np.array([[8, 8], [100, 100]])
    faces = np.array([[8, 8], [4, 16], [2, 8], [50, 100]])
    assert evaluate_anchors(faces, anchors, max_ratio) == pytest.approx(
        ((1 + 1 / 3 + 1 / 4 + 1 / 2) / 4, matched)
    )


def test_compute_face_sizes_scales_by_long_side_and_filters():
    def image(width, height, *faces):
        instances = [dict(bbox=box, ignore_flag=flag) for box, flag in faces]
        return dict(width=width, height=height, instances=instances)

    images = [
        image(100, 100),
        image(200, 100, ([10, 10, 30, 40], 0), ([0, 0, 50, 50], 1)),
        image(100, 400, ([10, 10, 30, 50], 0), ([0, 0, 8, 50], 0)),
    ]
    assert compute_face_sizes(images, 100).tolist() == [[10, 15], [5, 10]]
    assert compute_face_sizes([], 100).shape == (0, 2)
