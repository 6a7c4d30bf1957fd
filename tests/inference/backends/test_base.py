import numpy as np
import pytest

from mmfacedet import FaceDetector
from mmfacedet.inference.backends.base import detect_in_batches
from tests.squares import SquareDetector, load_portrait, paint_squares


def test_detect_in_batches_groups_by_shape_and_keeps_order():
    batch_shapes = []

    class RecordingFinder(SquareDetector):
        def detect_batch(self, images, threshold):
            batch_shapes.append(images.shape[:3])
            return super().detect_batch(images, threshold)

    boxes = [[x, 0, x + 10, 10] for x in (1, 2, 3)]
    images = list(
        map(paint_squares, (32, 64, 32), [32] * 3, np.array(boxes)[:, None])
    )
    results = detect_in_batches(RecordingFinder(), images, 0.5)
    assert batch_shapes == [(2, 32, 32), (1, 64, 32)]
    assert [result.boxes[0].tolist() for result in results] == boxes


@pytest.mark.parametrize('use_torch', [False, True])
def test_detect_batch_matches_single_image_calls(use_torch):
    backend = FaceDetector(use_torch=use_torch).backend
    image = load_portrait()[0][:576:2, ::2]
    images = np.stack([image, np.zeros_like(image), image[:, ::-1]])
    results = backend.detect_batch(images, 0.3)
    assert [len(result) > 0 for result in results] == [True, False, True]
    for image, actual in zip(images, results, strict=True):
        [expected] = backend.detect_batch(image[None], 0.3)
        for name in 'boxes', 'scores', 'landmarks':
            np.testing.assert_allclose(
                getattr(actual, name), getattr(expected, name), atol=0.01
            )
