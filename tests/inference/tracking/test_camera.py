import cv2
import numpy as np
import pytest

from mmfacedet.inference.tracking.camera import (
    NO_MOTION,
    CameraMotionEstimator,
)

BOX = np.array([[300.0, 200, 340, 240]])


def make_texture(seed):
    cells = np.random.default_rng(seed).integers(0, 200, (18, 32, 3), 'u1')
    return cv2.resize(cells, (640, 360), interpolation=cv2.INTER_CUBIC)


def estimate_motion(first, second):
    camera = CameraMotionEstimator()
    assert camera.estimate_motion(first) == NO_MOTION
    return camera.estimate_motion(second)


@pytest.mark.parametrize('scale, x, y', [(1, 18, -7), (1.05, -10, 0)])
def test_estimate_motion_recovers_pan_and_zoom(scale, x, y):
    image = make_texture(0)
    matrix = np.array([[scale, 0, x], [0, scale, y]], float)
    motion = estimate_motion(image, cv2.warpAffine(image, matrix, (640, 360)))
    assert not motion.is_scene_change
    expected = BOX * scale + (x, y, x, y)
    np.testing.assert_allclose(motion.move_boxes(BOX), expected, atol=1)


def test_estimate_motion_reports_a_cut_but_not_a_flash():
    image = make_texture(0)
    assert estimate_motion(image, make_texture(1)).is_scene_change
    assert estimate_motion(image, image * 0).is_scene_change
    assert not estimate_motion(image, image // 2 + 120).is_scene_change


@pytest.mark.parametrize('shape', [(1, 1), (1, 900), (900, 2), (360, 640)])
def test_estimate_motion_returns_no_motion_for_blank_frames(shape):
    image = np.zeros((*shape, 3), np.uint8)
    assert estimate_motion(image, image) == NO_MOTION
