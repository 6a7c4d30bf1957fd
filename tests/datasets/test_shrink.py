import numpy as np
import pytest

from mmfacedet.datasets import FaceShrink


@pytest.mark.parametrize(('width', 'factor'), [(64, 1), (128, 1), (512, 0.25)])
def test_shrink_resizes_only_large_images(width, factor):
    results = FaceShrink(128)({'img': np.zeros((32, width, 3), np.uint8)})
    assert results['scale_factor'] == (factor, factor)
    assert results['img'].shape[1] == width * factor
