import cv2
import numpy as np
import pytest

from mmfacedet.evaluation.widerface import evaluate_widerface
from mmfacedet.formats.widerface_truth import ImageGroundTruth
from mmfacedet.report.benchmarks import Benchmark
from mmfacedet.report.gallery import SIDE, build_galleries
from mmfacedet.report.groups import Grouping
from tests.tiny_sets import make_detections


@pytest.fixture
def show(tmp_path):
    """Make the galleries of one black image with white faces."""

    def tiles(faces, rows, blur=None, size=9):
        image = np.zeros((1000, 1200, 3), np.uint8)
        for x1, y1, x2, y2 in faces:
            image[y1:y2, x1:x2] = 255
        cv2.imwrite(tmp_path / 'a.png', image)
        counted = np.ones((len(faces), 3), bool)
        ground_truth = {
            'e/a': ImageGroundTruth(np.array(faces, float), counted)
        }
        result = evaluate_widerface(
            {'e/a': make_detections(*rows)}, ground_truth
        )
        groupings = {}
        if blur:
            groupings['blur'] = Grouping(['clear', 'blurred'], np.array(blur))
        benchmark = Benchmark(
            '', [], [], groupings, {0: tmp_path / 'a.png'}, [], []
        )
        return list(
            build_galleries(benchmark, result.matches, 0.5, size).values()
        )

    return tiles


def square(x, side):
    return [x, 300, x + side, 300 + side]


def test_build_galleries_orders_worst_first_with_cause(show):
    sides = [40, 60, 50, 70, 20]
    faces = [square(100 * i, side) for i, side in enumerate(sides)]
    rows = [
        [*faces[2], 0.25],
        [*faces[3], 0.9],
        [*faces[3], 0.7],
        [*square(900, 15), 0.8],
        [*square(950, 15), 0.6],
    ]
    blur = [0, 1, 0, 0, 0]
    captions = [[t[1:3] for t in tiles] for tiles in show(faces, rows, blur)]
    assert captions == [
        [('no box fits', '60 px, blurred'), ('scores only 0.25', '50 px')],
        [('no box fits', '20 px')],
        [
            ('fits no face', 'score 0.8, 15 px'),
            ('face already taken', 'score 0.7, 70 px'),
        ],
    ]
    assert list(map(len, show(faces, rows, size=1))) == [1, 1, 1]


@pytest.mark.parametrize('side', [20, 100, 400])
def test_crop_centres_face_at_half_its_side(show, side):
    large, small, _ = show([square(400, side)], [])
    [tile] = large + small
    pixels = cv2.imdecode(np.frombuffer(tile.jpeg, np.uint8), cv2.IMREAD_COLOR)
    for line in (pixels[SIDE // 2], pixels[:, SIDE // 2]):
        bright = np.flatnonzero(line.max(axis=1) > 128)
        assert bright[[0, -1]] == pytest.approx([42, 126], abs=2.5)
        assert line[47:121].min() > 200


@pytest.mark.parametrize(
    'box', [[-1e12, -1e12, 1e12, 1e12], [5e3, 5e3, 6e3, 6e3], [9, 9, 9, 0]]
)
def test_crop_handles_extreme_boxes(show, box):
    *_, [tile] = show([square(400, 50)], [[*box, 1]])
    assert tile.cause == 'fits no face'
