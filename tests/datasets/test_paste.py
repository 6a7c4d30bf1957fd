import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.datasets import FaceMosaic, PasteHeads, TileMosaic
from mmfacedet.errors import InputError
from tests.scenes import assert_boxes_on_white, write_scenes


@pytest.fixture(scope='module')
def dataset(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp('scenes'))


@pytest.mark.slow
@given(seed=st.integers(0, 10_000), size=st.sampled_from([32, 256]))
def test_paste_heads_boxes_enclose_faces_without_occlusion(
    dataset, seed, size
):
    np.random.seed(seed)
    view = FaceMosaic(size, 256)(dataset[seed % 3])
    boxes, points = view['gt_bboxes'], view['gt_landmarks']
    view = PasteHeads(count=4, ground_prob=0)(view)
    assert_boxes_on_white(view, 1)
    np.testing.assert_array_equal(view['gt_bboxes'][: len(boxes)], boxes)
    np.testing.assert_array_equal(view['gt_landmarks'][: len(boxes)], points)
    assert np.isnan(view['gt_landmarks'][len(boxes) :]).all()
    keys = 'gt_bboxes', 'gt_bboxes_labels', 'gt_ignore_flags', 'gt_landmarks'
    assert len({len(view[key]) for key in keys}) == 1


def test_paste_heads_uses_requested_size_and_plain_background(dataset):
    np.random.seed(0)
    view = FaceMosaic(1024, 32, mosaic_prob=0)(dataset[2])
    before = len(view['gt_bboxes'])
    view = PasteHeads(count=20, sizes=(12, 12), ground_prob=1)(view)
    boxes = view['gt_bboxes'][before:][~view['gt_ignore_flags'][before:]]
    assert len(boxes) >= 10
    sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
    # A patch from anywhere may happen to hold another face.
    assert (abs(sizes - 12) < 0.5).mean() > 0.8
    for x, y in ((boxes[:, :2] + boxes[:, 2:]) // 2).astype(int):
        assert view['img'][y, x].tolist() == [255] * 3
    # The scenes and the padding are grey, and only the grounds have colour.
    assert (np.ptp(view['img'], axis=2) > 0).mean() > 0.05


def test_paste_heads_after_tile_mosaic_decodes_no_image(dataset, monkeypatch):
    np.random.seed(0)
    view = TileMosaic(size=256)(dataset[0])
    box_count = len(view['gt_bboxes'])
    monkeypatch.setattr(dataset, 'images', None)
    assert len(PasteHeads(count=20)(view)['gt_bboxes']) > box_count


def test_paste_heads_rejects_invalid_sizes():
    with pytest.raises(InputError, match='low <= high'):
        PasteHeads(sizes=(9, 3))
