import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, TiffImagePlugin

from mmfacedet.inference.sources import PHOTO_SUFFIXES
from mmfacedet.media.pages import read_pages, select_format, write_pages

pillow_heif.register_heif_opener()


def rewrite(source, name):
    pages, target = read_pages(source), source.with_name(name)
    write_pages(pages, select_format(pages, target), target)
    return read_pages(target)


def flat(colour, side=16):
    return Image.new('RGB', (side, side), colour)


@pytest.mark.parametrize('suffix', sorted(PHOTO_SUFFIXES))
def test_write_pages_supports_every_readable_format(tmp_path, suffix):
    flat((200, 100, 50), 1).save(tmp_path / 'a.png')
    (pixels,) = rewrite(tmp_path / 'a.png', f'out{suffix}').pixels
    np.testing.assert_allclose(pixels, [[(50, 100, 200)]], atol=3)


@pytest.mark.parametrize('suffix', ['.gif', '.png', '.webp'])
def test_write_pages_clears_transparent_frames(tmp_path, suffix):
    frames = np.zeros((3, 16, 48, 4), np.uint8)
    for index, frame in enumerate(frames):
        frame[:, 16 * index : 16 * index + 16] = 255
        frame[6:10] = 0
    first, *rest = map(Image.fromarray, frames)
    first.save(
        tmp_path / 'a.png', save_all=True, append_images=rest, duration=50
    )
    pages = rewrite(tmp_path / 'a.png', f'out{suffix}')
    assert (np.array(pages.pixels)[..., 3] == frames[..., 3]).all()


def test_read_pages_drops_the_apng_default_image(tmp_path):
    flat('red').save(
        tmp_path / 'a.png',
        save_all=True,
        append_images=[flat('black'), flat('white')],
        default_image=True,
        duration=[30, 70],
    )
    pages = rewrite(tmp_path / 'a.png', 'out.png')
    assert [page.mean() for page in pages.pixels] == [0, 255]
    assert pages.durations == [30, 70]


def test_read_pages_drops_tiff_thumbnail_and_keeps_resolution(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / 'a.tif', True) as file:
        for side, subfile_type in (16, 0), (4, 1), (32, 2):
            page = Image.new('L', (side, side), 90)
            page.save(
                file, 'TIFF', tiffinfo={254: subfile_type}, dpi=(300, 300)
            )
            file.newFrame()
    pages = rewrite(tmp_path / 'a.tif', 'out.tif')
    assert [len(page) for page in pages.pixels] == [16, 32]
    assert (pages.grey, pages.dpi) == (True, (300, 300))


def test_read_pages_applies_a_valid_colour_profile_only(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile('sRGB')).tobytes()
    # Its red and blue primaries change places, and it gets another name.
    swapped = srgb.replace(b'rXYZ', b'?XYZ').replace(b'bXYZ', b'rXYZ')
    swapped = swapped.replace(b'?XYZ', b'bXYZ').replace(
        'sRGB'.encode('utf-16-be'), 'sBGR'.encode('utf-16-be')
    )
    for profile, bgr in (swapped, (200, 100, 50)), (b'?', (50, 100, 200)):
        flat((200, 100, 50)).save(tmp_path / 'a.png', icc_profile=profile)
        (pixels,) = rewrite(tmp_path / 'a.png', 'out.png').pixels
        np.testing.assert_allclose(pixels[0, 0], bgr, atol=1)


def test_read_pages_keeps_the_complete_frames_of_a_truncated_gif(tmp_path):
    path = tmp_path / 'a.gif'
    noise = np.random.default_rng(0).integers(
        256, size=(4, 64, 64), dtype='u1'
    )
    first, *rest = map(Image.fromarray, noise)
    first.save(path, save_all=True, append_images=rest, duration=50)
    path.write_bytes(path.read_bytes()[:-500])
    pages = read_pages(path)
    assert np.array_equal(np.array(pages.pixels)[..., 0], noise[:3])
    assert pages.notes == ('only the first 3 frames can be decoded',)
