import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from mmfacedet.errors import InputError
from mmfacedet.media.images import read_image

pillow_heif.register_heif_opener()
COLOURS = [[(200, 30, 30), (30, 200, 30), (90, 90, 90)], [(30, 30, 200)] * 3]
RGB = np.uint8(COLOURS).repeat(32, 0).repeat(32, 1)
# What a camera stores under each EXIF orientation.
STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.swapaxes(0, 1),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(RGB, -1),
}


def assert_shows(path, rgb):
    image = read_image(path)
    assert image.shape == rgb.shape and image.dtype == np.uint8
    assert abs(image[..., ::-1] - rgb.astype(int)).mean() < 5


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'webp', 'tiff', 'heic'])
def test_read_image_applies_every_exif_orientation(tmp_path, suffix):
    for orientation, stored in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        path = tmp_path / f'{orientation}.{suffix}'
        Image.fromarray(stored).save(path, exif=exif.tobytes())
        assert_shows(path, RGB)


@pytest.mark.parametrize(
    ('mode', 'format_name', 'options'),
    [
        ('RGB', 'JPEG', dict(progressive=True)),
        ('CMYK', 'JPEG', {}),
        ('CMYK', 'TIFF', {}),
        ('RGBA', 'PNG', {}),
        ('RGBA', 'WEBP', {}),
        ('P', 'PNG', dict(transparency=b'\xff\x80')),
        ('P', 'GIF', {}),
        ('RGB', 'BMP', {}),
    ],
)
def test_read_image_detects_format_from_content(
    tmp_path, mode, format_name, options
):
    image = Image.fromarray(RGB)
    image = image.quantize() if mode == 'P' else image.convert(mode)
    image.save(tmp_path / 'Größe 顔.PNG', format_name, **options)
    assert_shows(tmp_path / 'Größe 顔.PNG', RGB)


@pytest.mark.parametrize(
    ('suffix', 'dtype', 'gain'),
    [
        ('jpg', np.uint8, 1),
        ('png', np.uint16, 257),
        ('tiff', np.uint16, 257),
        ('tiff', np.float32, 1 / 255),
    ],
)
def test_read_image_converts_grey_of_any_bit_depth(
    tmp_path, suffix, dtype, gain
):
    grey = RGB[..., 0]
    Image.fromarray(grey.astype(dtype) * gain).save(tmp_path / f'a.{suffix}')
    assert_shows(tmp_path / f'a.{suffix}', np.dstack([grey] * 3))


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'webp', 'tiff', 'heic'])
@pytest.mark.parametrize('fraction', [0, 0.1, 0.7])
def test_read_image_names_truncated_file(tmp_path, suffix, fraction):
    path = tmp_path / f'cut.{suffix}'
    noise = np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8)
    Image.fromarray(noise).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])
    with pytest.raises(InputError, match=rf'cut\.{suffix}: not a readable'):
        read_image(path)


@pytest.mark.filterwarnings('ignore::PIL.Image.DecompressionBombWarning')
@pytest.mark.parametrize('side', [16_000, 100_000])
def test_read_image_rejects_oversized_image_from_header(tmp_path, side):
    path = tmp_path / 'huge.png'
    Image.new('L', (1, 1)).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack('>II', side, side)
    data[29:33] = struct.pack('>I', zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match='more than 250 megapixels'):
        read_image(path)


@pytest.mark.parametrize('mode', ['RGB', 'CMYK'])
@pytest.mark.parametrize('progressive', [False, True])
def test_read_image_accepts_jpeg_without_end_marker(
    tmp_path, mode, progressive
):
    path = tmp_path / 'a.jpg'
    Image.fromarray(RGB).convert(mode).save(path, progressive=progressive)
    expected = read_image(path)
    path.write_bytes(path.read_bytes()[:-2])
    assert np.array_equal(read_image(path), expected)
