import numpy as np
import pytest

from mmfacedet import FaceDetector
from mmfacedet.media.images import read_image
from mmfacedet.shipped import EXAMPLE_PHOTO
from tests.squares import SquareDetector, assert_same_boxes, paint_squares


class GroupedDetector(SquareDetector):
    """Records batch sizes, and fails on an input of 480 x 32 pixels."""

    group_size = 4

    def __init__(self):
        super().__init__()
        self.batch_sizes = []

    def detect_batch(self, images, threshold):
        if images.shape[1:3] == (32, 480):
            raise MemoryError('480 x 32')
        self.batch_sizes.append(len(images))
        return super().detect_batch(images, threshold)


def make_scene(index):
    """Return an image and its boxes; each index needs other passes."""
    boxes = [[100 * k, 50, 100 * k + 12, 62] for k in range(1, index % 4 + 1)]
    boxes.append([300, 300 + index, 400, 400 + index])
    return paint_squares(700, 1000, boxes), boxes


def test_images_share_batches_and_keep_their_own_results():
    images, expected = zip(*map(make_scene, range(10)), strict=True)
    backend = GroupedDetector()
    results = FaceDetector(backend)(images)
    for faces, boxes in zip(results, expected, strict=True):
        assert_same_boxes(faces.boxes, np.array(boxes), 2)
    assert backend.batch_sizes[0] == 4
    assert len(backend.batch_sizes) < len(backend.shapes) / 1.5


def test_error_in_one_image_leaves_the_others():
    image, boxes = make_scene(1)
    failing_image = paint_squares(32, 480, [])
    stream = FaceDetector(GroupedDetector()).stream(
        [image, failing_image, b'no image', image]
    )
    assert len(next(stream)) == len(boxes)
    with pytest.raises(MemoryError):
        next(stream)
    with pytest.raises(ValueError):
        next(stream)
    assert list(map(len, stream)) == [len(boxes)]


def test_error_of_the_producer_follows_the_earlier_results():
    def produce_images():
        yield make_scene(2)[0]
        raise KeyError('producer')

    stream = FaceDetector(GroupedDetector()).stream(produce_images())
    assert len(next(stream)) == 3
    with pytest.raises(KeyError, match='producer'):
        next(stream)


@pytest.mark.slow
def test_cascade_gives_the_same_faces_in_a_group(device):
    photo = read_image(EXAMPLE_PHOTO)
    images = [photo, photo[:, ::-1], photo[:400], np.zeros_like(photo)]
    detector = FaceDetector(device=device)
    expected = [detector(image) for image in images]
    detector.backend.group_size = 4
    for faces, alone in zip(detector(images), expected, strict=True):
        assert faces.scores == pytest.approx(alone.scores, abs=0.005)
        assert_same_boxes(faces.boxes, alone.boxes, 0.2)
