import numpy as np
import pytest
from PIL import ExifTags, Image, JpegImagePlugin

from mmfacedet.media.pages import read_pages, select_format, write_pages
from mmfacedet.shipped import EXAMPLE_PHOTO

BOX = np.array([[20.0, 20, 40, 40]])


def write_photo(path, size=(160, 128), orientation=1, mode='RGB', **options):
    with Image.open(EXAMPLE_PHOTO) as photo:
        grey = photo.convert('L').resize(size)
    bands = [grey, grey.rotate(5), grey.rotate(180)]
    image = Image.merge('RGB', [b.point(lambda v: 64 + v // 2) for b in bands])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.convert(mode).save(path, exif=exif, **options)
    return path


def edit_photo(source):
    """Fill ``BOX``; return the output, and its absolute error far from it."""
    pages, output = read_pages(source), source.with_stem('out')
    pages.pixels[0][20:40, 20:40] = 0
    write_pages(pages, select_format(pages, output), output, [BOX])
    before, after = (read_pages(path).pixels[0] for path in (source, output))
    assert after[24:36, 24:36].mean() < 25
    return output, abs(after.astype(int) - before)[50:]


@pytest.mark.parametrize('subsampling', [0, 2])
@pytest.mark.parametrize('orientation', range(1, 9))
def test_write_pages_reproduces_unedited_jpeg_blocks(
    tmp_path, subsampling, orientation
):
    options = dict(orientation=orientation, subsampling=subsampling)
    _, errors = edit_photo(write_photo(tmp_path / 'a.jpg', **options))
    # The decoder's rounding is not symmetric under rotation.
    assert errors.mean() < (0.02 if orientation == 1 else 0.15)


@pytest.mark.parametrize('subsampling', [0, 1, 2])
def test_write_pages_keeps_jpeg_tables_and_subsampling(tmp_path, subsampling):
    source = write_photo(
        tmp_path / 'a.jpg', (157, 125), quality=60, subsampling=subsampling
    )
    output, errors = edit_photo(source)
    with Image.open(source) as before, Image.open(output) as after:
        assert after.quantization == before.quantization
        assert JpegImagePlugin.get_sampling(after) == subsampling
    assert errors.mean() < 0.5


def test_write_pages_uses_fine_steps_if_rotation_shifts_the_blocks(tmp_path):
    source = write_photo(tmp_path / 'a.jpg', (157, 125), 6, quality=40)
    output, errors = edit_photo(source)
    with Image.open(output) as image:
        assert max(map(max, image.quantization.values())) == 4
    assert errors.mean() < 2


@pytest.mark.parametrize(
    ('name', 'options'),
    [
        ('a.jpg', dict(mode='L')),
        ('a.webp', dict(lossless=True)),
        ('a.png', {}),
    ],
)
def test_write_pages_preserves_unedited_pixels(tmp_path, name, options):
    _, errors = edit_photo(write_photo(tmp_path / name, **options))
    assert errors.mean() < 0.005


def test_write_pages_changes_few_pixels_of_a_gif_with_a_full_palette(tmp_path):
    _, errors = edit_photo(write_photo(tmp_path / 'a.gif'))
    assert errors.any(2).mean() < 0.03


def test_write_pages_keeps_lossy_webp_lossy(tmp_path):
    output, _ = edit_photo(write_photo(tmp_path / 'a.webp'))
    assert b'VP8L' not in output.read_bytes()
