import numpy as np
import pillow_heif
import pytest
from mmengine.dataset import Compose
from PIL import Image

from mmfacedet.engine import load_config
from mmfacedet.media.images import read_image


@pytest.mark.slow
@pytest.mark.parametrize('name', ['a.heic', 'a.avif', 'a.jpg'])
def test_val_pipeline_decodes_rotated_image_as_training_does(name, tmp_path):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotate by 90 degrees.
    path = tmp_path / name
    gradient = Image.linear_gradient('L').resize((96, 64)).convert('RGB')
    gradient.save(path, exif=exif.tobytes())
    pipeline = load_config('demo_face').val_dataloader.dataset.pipeline
    results = Compose(pipeline[:1])(dict(img_path=str(path)))
    assert results['ori_shape'] == (96, 64)
    assert np.array_equal(results['img'], read_image(path))
