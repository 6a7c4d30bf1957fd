import numpy as np
import pytest

from mmfacedet.media.letterbox import letterbox


@pytest.mark.parametrize(
    ('shape', 'long_side', 'content', 'padded'),
    [
        ((683, 1024), 640, (427, 640), (448, 640)),
        ((100, 50), 640, (640, 320), (640, 320)),
        ((683, 1024), None, (683, 1024), (704, 1024)),
        ((1, 5000), 640, (1, 640), (32, 640)),
    ],
)
def test_letterbox_pads_minimally_and_returns_exact_scale(
    shape, long_side, content, padded
):
    image, scale = letterbox(np.full((*shape, 3), 9, np.uint8), long_side)
    expected = np.full((*padded, 3), 114)
    expected[: content[0], : content[1]] = 9
    assert np.array_equal(image, expected)
    assert scale == (content[1] / shape[1], content[0] / shape[0])
