import numpy as np
import pytest

from mmfacedet.datasets.transforms.tile_planner import CELL_SIZE, TilePlanner
from mmfacedet.errors import InputError
from tests.painted_faces import (
    FACE_GREEN,
    LEFT_EYE_RED,
    PaintedFaces,
    render_view,
)

UPRIGHT = dict(quarter_turn_prob=0, tilt_prob=0)


def render_views(count, **settings):
    np.random.seed(0)
    source = PaintedFaces()
    return [render_view(source, size=256, **settings) for _ in range(count)]


@pytest.mark.parametrize('quarter_turn_prob', [0, 1])
def test_tile_mosaic_boxes_enclose_the_rendered_faces(quarter_turn_prob):
    checked_count = 0
    settings = dict(quarter_turn_prob=quarter_turn_prob, enlarge_prob=0)
    for view in render_views(30, **settings):
        green_mask = (abs(view['img'] - FACE_GREEN.astype(int)) < 40).all(2)
        for box, ignored in zip(
            view['gt_bboxes'], view['gt_ignore_flags'], strict=True
        ):
            left, top, right, bottom = box.round().astype(int)
            if not ignored and min(right - left, bottom - top) > 20:
                # An ellipse covers 79% of its box, less the painted eye.
                assert green_mask[top:bottom, left:right].mean() > 0.5
                checked_count += 1
            green_mask[
                max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2
            ] = False
        assert not green_mask.any()
    assert checked_count > 30


def test_tile_mosaic_takes_a_small_part_of_a_huge_face_as_background():
    views = render_views(40, enlarge_prob=1, focus_prob=1)
    unlabelled = [view['img'] for view in views if not len(view['gt_bboxes'])]
    assert any((img == FACE_GREEN).all(2).mean() > 0.5 for img in unlabelled)


@pytest.mark.parametrize(('flip_prob', 'eye_index'), [(0, 0), (1, 1)])
def test_tile_mosaic_landmarks_follow_rotation_and_flip(flip_prob, eye_index):
    colours = []
    for view in render_views(30, flip_prob=flip_prob, quarter_turn_prob=0.5):
        widths = view['gt_bboxes'][:, 2] - view['gt_bboxes'][:, 0]
        for x, y in view['gt_landmarks'][widths > 24, eye_index]:
            if not np.isnan(x):
                colours.append(view['img'][int(y), int(x)])
    assert len(colours) > 30
    assert (abs(np.array(colours, int) - LEFT_EYE_RED) < 60).all()


def test_tile_mosaic_ignores_faces_up_to_min_side():
    views = render_views(20, face_size_prob=1, face_sizes=(4, 12), min_side=7)
    boxes = np.concatenate([view['gt_bboxes'] for view in views])
    ignored = np.concatenate([view['gt_ignore_flags'] for view in views])
    too_small = (boxes[:, 2:] - boxes[:, :2]).min(1) <= 7
    assert too_small.any() and ignored[too_small].all() and not ignored.all()


def test_plan_view_fills_the_view_with_disjoint_tiles():
    np.random.seed(0)
    coverage = np.zeros((50, 512, 512), int)
    for counts in coverage:
        for tile in TilePlanner().plan_view(PaintedFaces(), 0).tiles:
            left, top, right, bottom = tile.region
            assert not np.mod(tile.region, CELL_SIZE).any()
            counts[top:bottom, left:right] += 1
    assert coverage.max() == 1
    assert coverage.mean() > 0.85


def test_plan_view_reuses_an_image_for_tiles_per_image_tiles():
    np.random.seed(0)
    planner = TilePlanner(tiles_per_image=16, **UPRIGHT)
    tiles = planner.plan_view(PaintedFaces(), 1).tiles
    assert len(tiles) > 1
    assert {tile.image_index for tile in tiles} == {1}


@pytest.mark.parametrize(
    'settings',
    [dict(size=100), dict(scale_range=(0, 1)), dict(tiles_per_image=0)],
)
def test_tile_planner_rejects_invalid_setting_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        TilePlanner(**settings)


def test_plan_view_surrounds_isolated_crops_with_padding():
    np.random.seed(0)
    source = PaintedFaces()
    planner = TilePlanner(size=256, isolate_prob=1)
    for _ in range(20):
        coverage = np.zeros((256, 256), int)
        for tile in planner.plan_view(source, 0).tiles:
            left, top, right, bottom = tile.region
            assert min(left, top, 256 - right, 256 - bottom) >= CELL_SIZE
            rows = slice(top - CELL_SIZE, bottom + CELL_SIZE)
            coverage[rows, left - CELL_SIZE : right + CELL_SIZE] += 1
        assert coverage.max() == 1
