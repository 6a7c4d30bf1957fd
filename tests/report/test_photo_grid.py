import numpy as np

from mmfacedet.report.photo_grid import create_thumbnail, plot_detections
from mmfacedet.structures.detections import Detections
from tests.squares import paint_squares


def test_create_thumbnail_crops_downscales_and_converts_to_rgb():
    image = np.zeros((1000, 4000, 3), np.uint8)
    image[:, 3040:, 0] = 255
    pixels, extent = create_thumbnail(image, [2080, 500, 9000, 1000])
    assert extent == (2080, 4000, 1000, 500)
    assert pixels.shape == (250, 960, 3)
    assert pixels[0, 479:481].tolist() == [[0, 0, 0], [0, 0, 255]]


def test_plot_detections_draws_each_model_in_its_column():
    boxes = np.array([[10, 20, 30, 50], [150, 20, 170, 50]], float)
    detections = Detections(boxes, np.array([0.75, 0.5]))
    thumbnail = create_thumbnail(paint_squares(100, 200, []), [0, 0, 100, 80])
    figure = plot_detections(
        [thumbnail], ['a', 'b'], [[detections, detections[:0]]]
    )
    first, second = figure.axes
    outline = first.collections[0].get_paths()[0]
    assert outline.get_extents().extents.tolist() == [10, 20, 30, 50]
    assert (first.get_xlim(), first.get_ylim()) == ((0, 100), (80, 0))
    assert [text.get_text() for text in first.texts] == ['0.75', '1 detected']
    assert [text.get_text() for text in second.texts] == ['0 detected']
