import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.datasets import FaceMosaic
from mmfacedet.errors import InputError
from tests.scenes import MARKS, assert_boxes_on_white, write_scenes

STILL = dict(zoom=(1, 1), shift=0, mosaic_prob=0, flip_prob=0)
# The mirror image of the first face's landmarks.
MIRRORED_MARKS = [(0.3, 0.4), (0.8, 0.3), (0.6, 0.5), (0.4, 0.8), (0.7, 0.7)]


@pytest.fixture(scope='module')
def dataset(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp('scenes'))


@pytest.mark.slow
@given(
    seed=st.integers(0, 10_000),
    size=st.sampled_from([64, 256]),
    focus=st.sampled_from([0, 1]),
    mosaic=st.sampled_from([0, 1]),
)
def test_mosaic_boxes_enclose_rendered_faces(
    dataset, seed, size, focus, mosaic
):
    np.random.seed(seed)
    draw = FaceMosaic(size, 256, focus_prob=focus, mosaic_prob=mosaic)
    view = draw(dataset[seed % 3])
    assert_boxes_on_white(view, 0.75)


@given(seed=st.integers(0, 10_000), flip=st.sampled_from([0, 1]))
def test_mosaic_landmarks_follow_face_and_swap_on_flip(dataset, seed, flip):
    np.random.seed(seed)
    draw = FaceMosaic(
        640, 400, (0.5, 1.2), mosaic_prob=0, flip_prob=flip, stretch=1.3
    )
    view = draw(dataset[0])
    low, high = view['gt_bboxes'][0].reshape(2, 2)
    np.testing.assert_allclose(
        (view['gt_landmarks'][0] - low) / (high - low),
        MIRRORED_MARKS if flip else MARKS,
        atol=1e-4,
    )
    assert np.isnan(view['gt_landmarks'][1:]).all()


def test_mosaic_marks_landmarks_outside_image_unknown(dataset):
    # The window starts at x = 56, past the left eye, nose and mouth corner.
    view = FaceMosaic(288, 400, **STILL)(dataset[0])
    unknown = np.isnan(view['gt_landmarks'][0]).all(1)
    assert unknown.tolist() == [True, False, True, True, False]


def test_mosaic_scales_selected_face_to_target_size(dataset):
    np.random.seed(0)
    draw = FaceMosaic(128, mosaic_prob=0, focus_prob=1, face_sizes=(10, 40))
    boxes = np.vstack([draw(dataset[2])['gt_bboxes'] for _ in range(200)])
    sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
    quantiles = np.quantile(sizes, (0, 0.5, 1))
    np.testing.assert_allclose(quantiles, (10, 20, 40), rtol=0.12)


def test_mosaic_samples_whole_image_without_focus(dataset):
    np.random.seed(0)
    draw = FaceMosaic(64, 320, (1, 1), mosaic_prob=0, focus_prob=1e-9)
    # The one face is at the far right, where a centred crop never gets.
    assert any(len(draw(dataset[2])['gt_bboxes']) for _ in range(60))


def test_mosaic_small_crops_contain_faces_with_focus(dataset):
    np.random.seed(0)
    shares = []
    for focus in (0, 1):
        draw = FaceMosaic(64, 320, focus_prob=focus, mosaic_prob=0)
        views = [draw(dataset[2]) for _ in range(40)]
        shares.append(np.mean([(~v['gt_ignore_flags']).any() for v in views]))
    assert shares == [0, 1]


def test_mosaic_ignores_truncated_and_tiny_faces(dataset):
    # The window ends at x = 344, 4 px into the third face.
    view = FaceMosaic(288, 400, **STILL)(dataset[0])
    assert view['gt_ignore_flags'].tolist() == [False, False, True]
    view = FaceMosaic(32, 32, **STILL)(dataset[0])
    assert view['gt_ignore_flags'].tolist() == [False, True, False]


@pytest.mark.parametrize('size', [250, (640, 640), 0])
def test_mosaic_requires_size_multiple_of_32(size):
    with pytest.raises(InputError, match='multiple of 32'):
        FaceMosaic(size)
