import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.inference.nms import apply_nms, vote_boxes
from mmfacedet.structures.boxes import compute_ious
from mmfacedet.structures.detections import Detections


@given(st.integers(0, 400), st.integers(0, 99))
def test_apply_nms_agrees_with_torchvision(faces, seed):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, 1500, (faces, 2)).repeat(6, 0)
    halves = np.exp(rng.uniform(1.5, 3.5, (faces, 1))).repeat(6, 0)
    boxes = np.hstack((centres - halves, centres + halves))
    boxes += rng.normal(0, 0.15, boxes.shape) * halves
    scores = rng.random(len(boxes))
    expected = torchvision.ops.nms(*map(torch.tensor, (boxes, scores)), 0.4)
    assert apply_nms(boxes, scores, 0.4).tolist() == expected.tolist()


def test_apply_nms_keeps_first_of_many_equal_boxes():
    assert apply_nms(
        np.tile([0, 0, 9, 9], (900, 1)), np.ones(900), 0.4
    ).tolist() == [0]


@pytest.mark.parametrize('seed', range(5))
def test_vote_boxes_equals_the_weighted_mean_over_all_candidates(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 500, (100, 2))
    kept = np.hstack((corners, corners + rng.uniform(8, 200, (100, 1))))
    # The last box has no candidate.
    boxes = kept[:-1].repeat(4, 0) + rng.normal(0, 1.5, (396, 4))
    scores = rng.uniform(0.1, 1, len(boxes))
    kept[-1] += 1000
    weights = (compute_ious(kept, boxes) >= 0.55) * scores**2
    expected = [
        np.average(boxes, 0, row) if row.any() else box
        for box, row in zip(kept, weights, strict=True)
    ]
    voted = vote_boxes(kept, Detections(boxes, scores))
    np.testing.assert_allclose(voted, expected)
    assert (voted != kept).any(1).sum() > 90
