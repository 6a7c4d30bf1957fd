import numpy as np
import pytest

from mmfacedet.media.crops import compute_context_sides, extract_crop
from mmfacedet.media.letterbox import PAD_VALUE

IMAGE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)


@pytest.mark.parametrize(
    ('linear', 'transform'),
    [
        ([[1, 0], [0, 1]], np.copy),
        ([[-1, 0], [0, 1]], np.fliplr),
        ([[0, -1], [1, 0]], np.rot90),
    ],
)
def test_crop_at_unit_scale_copies_pixels(linear, transform):
    crop = extract_crop(IMAGE, np.array([40, 24]), np.array(linear, float), 16)
    assert np.array_equal(crop, transform(IMAGE[16:32, 32:48]))


def test_reduced_crop_averages_pixels():
    crop = extract_crop(IMAGE, np.array([32, 32]), 4 * np.eye(2), 16)
    expected = IMAGE[:, :64].reshape(16, 4, 16, 4, 3).mean((1, 3))
    assert abs(crop - expected).max() < 1.5


def test_crop_is_padded_outside_the_image():
    crop = extract_crop(IMAGE, np.zeros(2), np.eye(2), 16)
    assert (crop[:8] == PAD_VALUE).all()
    assert np.array_equal(crop[8:, 8:], IMAGE[:8, :8])


def test_small_boxes_get_more_context():
    boxes = np.array([[0, 0, 4, 16], [0, 0, 100, 100]])
    assert compute_context_sides(boxes).tolist() == [32, 216]
    assert compute_context_sides(boxes, 0.5).tolist() == [48, 232]
