import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.errors import InputError
from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.evaluation.widerface_overlap import match_faces
from mmfacedet.formats.widerface_truth import (
    ImageGroundTruth,
    read_ground_truth,
)
from mmfacedet.structures.detections import Detections
from tests.tiny_sets import (
    WIDER_APS,
    WIDER_DETECTIONS,
    make_detections,
    write_wider_ground_truth,
)

FACE, FAR = [0, 0, 9, 9], [50, 50, 59, 59]


def faces(*boxes, counted=True):
    corners = np.array(boxes, float).reshape(-1, 4)
    flags = np.broadcast_to(np.reshape(counted, (-1, 1)), (len(corners), 3))
    return ImageGroundTruth(corners, flags)


def test_evaluate_widerface_matches_worked_example(tmp_path):
    ground_truth = read_ground_truth(write_wider_ground_truth(tmp_path))
    result = evaluate_widerface(WIDER_DETECTIONS, ground_truth)
    assert result.aps == pytest.approx(WIDER_APS)
    hard = result.curves['hard']
    assert hard.precision[[0, 600, -1]] == pytest.approx([1, 1 / 2, 2 / 3])
    assert hard.recall[[0, 600, -1]] == pytest.approx([1 / 3, 1 / 3, 2 / 3])


@pytest.mark.parametrize(
    ('rows', 'ground_truth', 'ap'),
    [
        ([], faces(FACE), 0),
        ([[0, 0, 9, 4, 1]], faces(FACE), 1),
        ([[0, 0, 9, 3.99, 1]], faces(FACE), 0),
        ([[*FACE, 0.5], [*FAR, 0.5]], faces(FACE), 1 / 2),
        ([[*FACE, 3], [*FACE, 2], [*FAR, 1]], faces(FACE, FAR), 5 / 6),
        (
            [[*FAR, 3], [*FAR, 2], [*FACE, 1]],
            faces(FACE, FAR, counted=[True, False]),
            1,
        ),
        ([[*FACE, 2], [*FACE, 1]], faces(FACE, [0, 0, 9, 8]), 1 / 2),
        ([[*FACE, 1]], faces(FACE, counted=False), 0),
        ([[*FACE, 1]], faces(), 0),
    ],
    ids=[
        'no detections',
        'iou of 0.5 with inclusive pixels',
        'iou just below',
        'all scores equal',
        'a second claim is false',
        'ignored faces absorb any number',
        'no second choice',
        'no counted faces',
        'no faces',
    ],
)
def test_evaluate_widerface_follows_matching_rules(rows, ground_truth, ap):
    result = evaluate_widerface(
        {'e/a': make_detections(*rows)}, {'e/a': ground_truth}
    )
    assert result.aps['hard'] == pytest.approx(ap)


@pytest.mark.parametrize(
    ('other', 'ap'), [(faces(), 1), (faces(FAR, counted=False), 0.5)]
)
def test_evaluate_widerface_skips_only_images_without_boxes(other, ap):
    actual = {
        'e/a': make_detections([*FACE, 1]),
        'e/b': make_detections([*FACE, 2]),
    }
    ground_truth = {'e/a': faces(FACE), 'e/b': other}
    assert evaluate_widerface(actual, ground_truth).aps['hard'] == ap


def test_evaluate_widerface_rejects_unknown_image():
    with pytest.raises(InputError, match='has no image e/b'):
        evaluate_widerface({'e/b': make_detections()}, {'e/a': faces(FACE)})


def crowd(rng, count):
    """Boxes on a small grid: many ties, and some without positive size."""
    origins = rng.integers(-4, 12, (count, 2))
    return np.hstack([origins, origins + rng.integers(-2, 9, (count, 2))])


def best_faces(boxes, others):
    """Try every pair."""
    a, b = boxes[:, None], others[None]
    low, high = np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]
    shared = (high - low + 1).clip(0).prod(-1)
    areas = [(c[..., 2:] - c[..., :2] + 1).prod(-1) for c in (a, b)]
    ious = shared / np.maximum(areas[0] + areas[1] - shared, 1)
    # The first column stands for no face.
    return np.c_[np.full(len(boxes), 0.5 - 1e-9), ious].argmax(1) - 1


COUNTS = st.lists(
    st.tuples(st.sampled_from([0, 1, 30, 3000]), st.integers(0, 30)),
    min_size=1,
    max_size=3,
)


@given(counts=COUNTS, seed=st.integers(0, 99))
def test_match_faces_equals_brute_force(counts, seed):
    rng = np.random.default_rng(seed)
    boxes = [crowd(rng, count) for count, _ in counts]
    others = [crowd(rng, count) for _, count in counts]
    expected, offset = [], 0
    for pair in zip(boxes, others, strict=True):
        best = best_faces(*pair)
        expected += np.where(best < 0, -1, best + offset).tolist()
        offset += len(pair[1])
    assert match_faces(boxes, others).tolist() == expected


@given(counts=COUNTS, seed=st.integers(0, 99))
def test_evaluate_widerface_is_order_invariant_with_ties(counts, seed):
    rng = np.random.default_rng(seed)
    actual, ground_truth = {}, {}
    for name, (n, m) in enumerate(counts):
        actual[name] = Detections(crowd(rng, n), rng.integers(0, 4, n))
        ground_truth[name] = ImageGroundTruth(
            crowd(rng, m), rng.random((m, 3)) < 0.7
        )
    backwards = {
        name: forwards[::-1] for name, forwards in reversed(actual.items())
    }
    assert (
        evaluate_widerface(backwards, ground_truth).aps
        == evaluate_widerface(actual, ground_truth).aps
    )
