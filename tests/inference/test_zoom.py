import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.errors import InputError
from mmfacedet.inference.windows import MAX_TILE_SIDE, split_into_tiles
from mmfacedet.inference.zoom import check_size, detect_faces
from mmfacedet.structures.detections import Detections
from tests.squares import SquareDetector, assert_same_boxes, paint_squares


def make_grid(columns, rows, side):
    return [(x, y, x + side, y + side) for x in columns for y in rows]


def count_input_pixels(finder):
    return sum(height * width for height, width in finder.shapes)


def test_zoom_refines_only_around_small_faces():
    boxes = [(901, 601, 913, 613), (100, 100, 300, 300)]
    finder = SquareDetector()
    detections = detect_faces(finder, paint_squares(1080, 1920, boxes), 0.5)
    assert_same_boxes(detections.boxes, boxes, 1)
    np.testing.assert_allclose(
        detections.landmarks[1], [[907, 607]] * 5, atol=1
    )
    assert count_input_pixels(finder) < 0.32 * 1080 * 1920


@pytest.mark.slow
def test_zoom_detects_each_face_once_in_50_megapixels_with_bounded_tiles():
    boxes = make_grid(range(1, 8640, 157), range(3, 5750, 149), 12)
    finder = SquareDetector()
    detections = detect_faces(finder, paint_squares(5773, 8660, boxes), 0.5)
    assert_same_boxes(detections.boxes, boxes, 1)
    assert np.max(finder.shapes) <= MAX_TILE_SIDE


def test_zoom_grows_region_from_one_proposal():
    boxes = [
        (20, 300, 34, 314),
        *make_grid(range(50, 1900, 24), [300, 324], 8),
    ]
    detections = detect_faces(
        SquareDetector(min_side=6), paint_squares(700, 2000, boxes), 0.5
    )
    assert_same_boxes(detections.boxes, boxes, 1)


@pytest.mark.slow
@pytest.mark.parametrize('size', ['zoom', 'original'])
@given(
    side=st.integers(10, 1100),
    x=st.floats(0.3, 0.7),
    y=st.sampled_from([0, 1]),
)
def test_zoom_detects_face_once_across_tile_boundaries(size, side, x, y):
    left, top = int(x * 3300 - side / 2), y * (1100 - side)
    box = (left, top, left + side, top + side)
    detections = detect_faces(
        SquareDetector(), paint_squares(1100, 3300, [box]), 0.5, size
    )
    assert_same_boxes(detections.boxes, [box], 2 + side / 20)


@pytest.mark.parametrize('size', ['zoom', 'original', 640])
@pytest.mark.parametrize('shape', [(1, 1), (1, 9000), (9000, 2), (33, 31)])
def test_detect_faces_returns_nothing_for_blank_odd_shapes(shape, size):
    detections = detect_faces(
        SquareDetector(), paint_squares(*shape, []), 0.5, size
    )
    assert detections.boxes.shape == (0, 4)
    assert detections.landmarks.shape == (0, 5, 2)


@pytest.mark.parametrize(('eye_score', 'count'), [(0.8, 2), (0.95, 3)])
def test_zoom_drops_lower_scoring_part_of_large_face(eye_score, count):
    class PartFinder(SquareDetector):
        def detect_in_image(self, image, threshold):
            boxes = [[100, 100, 200, 200], [700, 0, 800, 99]]
            scores = [eye_score, 0.75]
            if image.shape[0] < 1000:  # Only coarser passes detect the face.
                side = 160 if image.shape[0] > 200 else 40
                boxes, scores = [[0, 0, side, side]], [0.9]
            return Detections(np.float32(boxes), np.float32(scores))

    detections = detect_faces(PartFinder(), paint_squares(2048, 2048, []), 0.4)
    assert len(detections) == count
    assert detections.boxes[-1].tolist() == pytest.approx([1400, 0, 1600, 198])


@pytest.mark.parametrize(
    ('height', 'side', 'passes'),
    [(600, 100, 1), (600, 590, 2), (1000, 990, 2)],
)
def test_zoom_adds_coarser_pass_for_large_box_or_image(height, side, passes):
    box = (10, 5, 10 + side, 5 + side)
    finder = SquareDetector()
    assert_same_boxes(
        detect_faces(finder, paint_squares(height, 1024, [box]), 0.5).boxes,
        [box],
        8,
    )
    assert len(finder.shapes) == passes


def test_detect_faces_runs_one_pass_for_numeric_size():
    finder = SquareDetector()
    detections = detect_faces(
        finder, paint_squares(500, 1280, [(200, 100, 260, 180)]), 0.5, 640
    )
    assert finder.shapes == [(256, 640)]
    assert_same_boxes(detections.boxes, [(200, 100, 260, 180)], 0)


@given(st.integers(1, 20_000), st.sampled_from([0.125, 0.5, 0.7, 1, 1.5]))
def test_split_into_tiles_covers_window(width, scale):
    spans = [
        tile[::2] for tile in split_into_tiles((5, 0, 5 + width, 9), scale)
    ]
    starts, ends = np.array(spans).T
    assert (starts[0], ends[-1]) == (5, 5 + width)
    assert ((ends - starts) * scale <= MAX_TILE_SIDE).all()
    assert ((ends[:-1] - starts[1:]) * scale >= 192).all()


@pytest.mark.parametrize('size', ['big', 0, 10**6, 640.5, None])
def test_check_size_rejects_other_values(size):
    with pytest.raises(InputError, match='zoom, original'):
        check_size(size)
