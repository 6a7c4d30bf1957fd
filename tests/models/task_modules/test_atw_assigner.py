import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.assigner import (
    SETTINGS,
    BatchTaskAlignedAssigner,
    make_batch,
    measure_peak_megabytes,
)
from mmfacedet.errors import InputError
from mmfacedet.models.task_modules import atw_grid
from mmfacedet.models.task_modules.atw_assigner import ATWAssigner
from tests.commands import needs_profiler

PLAIN = dict(percentile=None, rescue=False)


class Stock(BatchTaskAlignedAssigner):
    """MMYOLO's, without the arbitrary picks among alignments of 0."""

    def select_topk_candidates(self, metrics, topk_mask):
        picks = super().select_topk_candidates(metrics, topk_mask=topk_mask)
        return picks * (metrics > 0)


def assert_same(actual, stock):
    positive = stock['fg_mask_pre_prior'].bool()
    assert torch.equal(actual['fg_mask_pre_prior'], positive)
    for key in ('assigned_bboxes', 'assigned_labels'):
        assert torch.equal(actual[key][positive], stock[key][positive])
    torch.testing.assert_close(
        actual['assigned_scores'],
        stock['assigned_scores'],
        rtol=1e-3,
        atol=1e-7,
    )


def untrained(faces, strides=(4, 8, 16, 32), device='cpu'):
    """A 64 x 96 image, with a new network's boxes and scores."""
    priors = make_batch(1, 0, (1, 1), (64, 96), strides)[2]
    points, steps = priors.split(2, 1)
    boxes = torch.cat((points - 7.5 * steps, points + 7.5 * steps), 1)
    scores = 5 * (steps[:, :1] / 640) ** 2
    faces = torch.tensor(faces, dtype=torch.float32).view(1, -1, 4)
    real = torch.ones_like(faces[..., :1])
    batch = boxes[None], scores[None], priors, 0 * real, faces, real
    return [part.to(device) for part in batch]


def positives(result, batch, face):
    """Map the (x, y, stride) of one face's positives to their targets."""
    assigned_mask = (result['assigned_bboxes'][0] == batch[4][0, face]).all(1)
    assigned_mask &= result['fg_mask_pre_prior'][0]
    points = map(tuple, batch[2][assigned_mask, :3].tolist())
    targets = result['assigned_scores'][0, assigned_mask, 0].tolist()
    return dict(zip(points, targets, strict=True))


@given(
    seed=st.integers(0, 10_000),
    faces=st.integers(1, 40),
    sides=st.sampled_from([(2, 12), (4, 60), (40, 140)]),
    strides=st.sampled_from([(8, 16, 32), (4, 8, 16, 32)]),
    classes=st.sampled_from([1, 3]),
    topk=st.sampled_from([1, 10, 13]),
    use_ciou=st.booleans(),
    whole_pixels=st.booleans(),
)
def test_assigner_matches_upstream_without_filter_and_fallback(
    seed, faces, sides, strides, classes, topk, use_ciou, whole_pixels
):
    torch.manual_seed(seed)
    boxes, scores, priors, labels, ground_truth, real = make_batch(
        2, faces, sides, (64, 96), strides, seed
    )
    real = (torch.rand_like(real) < 0.8).float()
    ground_truth = (
        ground_truth.round() if whole_pixels else ground_truth
    ) * real
    scores = torch.rand(*scores.shape[:2], classes)
    labels = torch.randint_like(labels, classes)
    batch = boxes, scores, priors, labels, ground_truth, real
    settings = SETTINGS | dict(
        num_classes=classes, topk=topk, use_ciou=use_ciou
    )
    actual = ATWAssigner(**settings, **PLAIN)(*batch)
    assert_same(actual, Stock(**settings)(*batch))


@pytest.mark.parametrize('pairs', [50, 1 << 16])
def test_assigner_matches_unmodified_upstream_on_dense_image(
    pairs, device, monkeypatch
):
    monkeypatch.setattr(atw_grid, 'CPU_PAIRS', pairs)
    monkeypatch.setattr(atw_grid, 'ACCELERATOR_PAIRS', pairs)
    batch = [x.to(device) for x in make_batch(2, 60, (4, 50), (96, 128))]
    # Plain IoU is above 0 on every candidate, so there are no ties.
    settings = SETTINGS | dict(use_ciou=False)
    actual = ATWAssigner(**settings, **PLAIN)(*batch)
    assert actual['fg_mask_pre_prior'].sum() > 300
    assert_same(actual, BatchTaskAlignedAssigner(**settings)(*batch))


@pytest.mark.parametrize('faces', [[], [5, 5, 5, 5], [200, 9, 203, 12]])
def test_assigner_gives_no_positive_for_absent_empty_or_outside_face(
    faces, device
):
    result = ATWAssigner(**SETTINGS)(*untrained(faces, device=device))
    assert not result['fg_mask_pre_prior'].any()
    assert result['assigned_scores'].max() == 0


@pytest.mark.parametrize(
    'face, strides, point',
    [
        ([10.5, 18.5, 13.0, 21.0], (4, 8, 16, 32), (10, 18, 4)),
        ([13.0, 21.0, 18.0, 26.0], (8, 16, 32), (12, 20, 8)),
        # It holds a stride-32 point, which could never describe it.
        ([15.0, 15.0, 17.5, 17.5], (4, 8, 16, 32), (18, 18, 4)),
        ([94.5, 62.5, 96.0, 64.0], (4, 8, 16, 32), (94, 62, 4)),
    ],
)
def test_fallback_assigns_nearest_prior_to_face_between_priors(
    face, strides, point, device
):
    batch = untrained(face, strides, device)
    plain = ATWAssigner(**SETTINGS, **PLAIN)(*batch)
    assert plain['assigned_scores'].max() < 1e-6
    result = ATWAssigner(**SETTINGS)(*batch)
    assert positives(result, batch, 0) == {point: 0.25}


def test_fallback_target_equals_high_iou():
    batch = untrained([10.5, 18.5, 13.0, 21.0])
    batch[0][:] = torch.tensor([10.0, 18.0, 13.0, 21.0])
    result = ATWAssigner(**SETTINGS | dict(use_ciou=False))(*batch)
    expected = {(10, 18, 4): pytest.approx(6.25 / 9)}
    assert positives(result, batch, 0) == expected


def test_assigner_gives_small_faces_targets_when_untrained(device):
    batch = untrained([20, 20, 27, 29], device=device)
    plain = ATWAssigner(**SETTINGS, **PLAIN)(*batch)
    assert 0 < plain['assigned_scores'].max() < 1e-4
    targets = positives(ATWAssigner(**SETTINGS)(*batch), batch, 0)
    assert max(targets.values()) == pytest.approx(0.25)


def test_tiny_faces_inside_large_face_get_distinct_priors(device):
    faces = [[10.2, 10.2, 12, 12], [10.4, 10.2, 13, 12], [5, 5, 19, 19]]
    batch = untrained(faces, device=device)
    result = ATWAssigner(**SETTINGS)(*batch)
    actual = [positives(result, batch, face) for face in range(3)]
    assert len(actual[0]) == len(actual[1]) == 1
    assert [max(face.values()) for face in actual] == pytest.approx([0.25] * 3)


@given(seed=st.integers(0, 10_000), largest=st.sampled_from([4, 30]))
def test_assigner_gives_every_face_minimum_target(seed, largest):
    batch = make_batch(1, 12, (1, largest), (64, 96), seed=seed)
    result = ATWAssigner(**SETTINGS)(*batch)
    for face in range(12):
        assert max(positives(result, batch, face).values()) >= 0.25


def test_filter_drops_easy_negatives_and_no_candidate(device):
    batch = [x.to(device) for x in make_batch(2, 5, (8, 30), (64, 96))]
    _, scores, priors, _, faces, _ = batch
    scores[0] *= 0.005
    result = ATWAssigner(**SETTINGS, rescue=False)(*batch)
    points = priors[:, None, :2]
    inside = (points > faces[:, None, :, :2]) & (
        points < faces[:, None, :, 2:]
    )
    inside = inside.all(3).any(2)
    # 5% of 510 points are 26; in image 1 the cap is the lower limit.
    limits = torch.tensor([[scores[0, :, 0].sort().values[-26]], [0.01]])
    easy = scores[..., 0] < limits.to(device)
    assert (easy & inside).any(1).all()
    assert torch.equal(result['assigned_scores'][..., 0] < 0, easy & ~inside)
    assert_same(result, ATWAssigner(**SETTINGS, **PLAIN)(*batch))


def test_half_precision_is_assigned_in_float32(device):
    boxes, scores, priors, *rest = untrained([20, 20, 27, 29], device=device)
    halves = [part.bfloat16() for part in (boxes, scores, priors)]
    assigner = ATWAssigner(**SETTINGS)
    with torch.autocast(device, torch.bfloat16):
        result = assigner(*halves, *rest)
    assert_same(result, assigner(*(part.float() for part in halves), *rest))


def test_diverged_predictions_give_finite_targets(device):
    batch = untrained([20, 20, 47, 49], device=device)
    batch[0][:, ::2] = -torch.nan
    batch[1][:, ::3] = torch.nan
    scores = ATWAssigner(**SETTINGS)(*batch)['assigned_scores']
    assert scores.isfinite().all() and scores.max() >= 0.25


@pytest.mark.slow
@needs_profiler
def test_assigner_memory_is_bounded_for_16_images_of_2000_faces(device):
    batch = [part.to(device) for part in make_batch(16, 2000, (4, 32))]
    assigner = ATWAssigner(**SETTINGS)
    used = measure_peak_megabytes(
        lambda: assigner(*batch), torch.device(device)
    )
    assert 15 < used < 300  # The result alone is 15.8 MB.


def test_assigner_rejects_priors_off_grid():
    batch = untrained([20, 20, 27, 29])
    batch[2] = batch[2].flip(0)
    with pytest.raises(InputError, match='stride 32 are not a grid'):
        ATWAssigner(**SETTINGS)(*batch)


@pytest.mark.parametrize('name', ['percentile', 'rescue_target'])
def test_assigner_rejects_invalid_options(name):
    with pytest.raises(InputError, match=f'{name} .* 101'):
        ATWAssigner(1, **{name: 101})
