import cv2
import numpy as np
import pytest

from benchmarks.held_out import compute_aps
from benchmarks.photo_sets import select_evenly
from mmfacedet.inference.faces import Faces
from mmfacedet.structures.records import ImageRecord

# In a photo of 1,024 pixels: an easy, a medium, a hard and an ignored face.
BOXES = np.float32(
    [[0, 0, 50, 50], [100, 0, 130, 30], [200, 0, 212, 12], [300, 0, 350, 50]]
)


@pytest.mark.parametrize('scale', [1, 2])
@pytest.mark.parametrize(
    ('indices', 'expected'),
    [
        ([0, 1, 2], dict(easy=1, medium=1, hard=1)),
        ([3, 0], dict(easy=1, medium=1 / 2, hard=1 / 3)),
        ([2], dict(easy=0, medium=0, hard=1 / 3)),
    ],
)
def test_compute_aps_counts_faces_by_their_reduced_height(
    tmp_path, scale, indices, expected
):
    path = str(tmp_path / 'photo.png')
    cv2.imwrite(path, np.zeros((64 * scale, 1024 * scale, 3), np.uint8))
    record = ImageRecord(path, BOXES * scale, np.arange(4) == 3)

    def detect_faces(image):
        assert image.shape == (64, 1024, 3)
        return Faces(BOXES[indices], np.ones(len(indices)), None, image)

    assert compute_aps(detect_faces, [record]) == pytest.approx(expected)


def test_select_evenly_spans_the_items_within_the_limit():
    assert select_evenly(range(10), 3) == range(0, 10, 4)
    assert select_evenly([1, 2], 5) == [1, 2]
    assert select_evenly([], 5) == []
