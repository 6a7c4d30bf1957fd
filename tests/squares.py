"""White squares for faces, and a back end that finds them exactly."""

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data

from mmfacedet.datasets.toy_crowds import FACE, HEAD
from mmfacedet.media.images import read_image
from mmfacedet.structures.detections import Detections


class SquareDetector:
    """Scores high from 8 to 400 pixels, and low from `min_side` to 8.

    Like a real network, it also reports a face truncated by a tile edge.
    Every landmark is the centre.
    """

    nms_iou = 0.4

    def __init__(self, min_side=4):
        self.min_side = min_side
        self.shapes = []

    def detect_batch(self, images, threshold):
        return [self.detect_in_image(image, threshold) for image in images]

    def detect_in_image(self, image, threshold):
        assert image.shape[0] % 32 == image.shape[1] % 32 == 0
        self.shapes.append(image.shape[:2])
        white = (image[..., 0] > 127).astype(np.uint8)
        spans = cv2.connectedComponentsWithStats(white)[2][1:, :4]
        side = spans[:, 2:].max(1)
        # A face scores higher at a higher resolution.
        scores = np.where(side >= 8, 0.8 + side / 4000, 0.1)
        boxes = np.hstack((spans[:, :2], spans[:, :2] + spans[:, 2:]))
        centres = spans[:, None, :2] + spans[:, None, 2:] / 2
        arrays = boxes, scores, centres.repeat(5, 1)
        return Detections(*(array.astype(np.float32) for array in arrays))[
            (side >= self.min_side) & (side <= 400) & (scores >= threshold)
        ]


def paint_squares(height, width, boxes):
    image = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 255
    return image


def assert_same_boxes(actual, expected, tolerance):
    """Each expected box is found once, and nothing else."""
    expected = np.reshape(expected, (-1, 4))
    assert len(actual) == len(expected)
    if len(expected):
        gaps = abs(actual[:, None, :4] - expected).max(2).min(0)
        assert (gaps <= tolerance).all()


def load_portrait():
    """Return a real photo, 600 x 512, and its face's box."""
    return read_image(get_sample_data('grace_hopper.jpg', False)), FACE


def crop_portrait(face_height):
    """Return the portrait's head at a size, and the face's box in it."""
    scale = face_height / (FACE[3] - FACE[1])
    pixels = load_portrait()[0][HEAD[1] : HEAD[3], HEAD[0] : HEAD[2]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    resized = cv2.resize(pixels, None, None, scale, scale, method)
    return resized, (FACE - np.tile(HEAD[:2], 2)) * scale
