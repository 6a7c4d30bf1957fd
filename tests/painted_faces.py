"""An in-memory data set whose faces are ellipses of a known colour."""

import cv2
import numpy as np

from mmfacedet.datasets import TileMosaic
from mmfacedet.structures.records import ImageRecord

FACE_GREEN = np.array([40, 220, 40], np.uint8)
LEFT_EYE_RED = np.array([20, 20, 240], np.uint8)
# Each landmark's position, in fractions of its box.
LANDMARK_FRACTIONS = [
    (0.3, 0.4),
    (0.7, 0.4),
    (0.5, 0.6),
    (0.35, 0.8),
    (0.65, 0.8),
]


class PaintedFaces:
    """Two images of odd and even size, with one face each."""

    def __init__(self):
        self.metainfo = dict(classes=('face',))
        self.sizes = [(321, 243), (200, 300)]
        boxes = np.float32([[[200, 40, 260, 120]], [[30, 150, 110, 250]]])
        self.images, self.records = [], []
        for (width, height), box in zip(self.sizes, boxes, strict=True):
            start, extent = box[0, :2], box[0, 2:] - box[0, :2]
            landmarks = np.float32(start + LANDMARK_FRACTIONS * extent)
            image = np.full((height, width, 3), (200, 60, 60), np.uint8)
            ellipse = (start + extent / 2 - 0.5).tolist(), extent.tolist(), 0
            cv2.ellipse(image, ellipse, FACE_GREEN.tolist(), -1)
            eye = landmarks[0].astype(int).tolist()
            cv2.circle(image, eye, 9, LEFT_EYE_RED.tolist(), -1)
            self.images.append(image)
            self.records.append(
                ImageRecord('', box, np.zeros(1, bool), landmarks[None])
            )

    def sample_image_index(self):
        return np.random.randint(len(self.records))


def render_view(source, **settings):
    results = dict(dataset=source, img_id=0, gt_landmarks=None)
    return TileMosaic(**settings)(results)
