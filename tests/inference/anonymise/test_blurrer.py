import gc

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageSequence, PngImagePlugin

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.media import pages
from mmfacedet.media.images import open_image, read_image
from mmfacedet.media.video.frame import Frame
from mmfacedet.media.video.reader import Video
from tests.clips import (
    RedSquareDetector,
    count_red_pixels,
    make_scene,
    write_clip,
)

ORIENTATION, MAKE, GPS = 0x0112, 0x010F, 0x8825
pillow_heif.register_heif_opener()


def make_blurrer(missed=(), **options):
    """Use one pass per image, so that ``missed`` holds frame indices."""
    options = {'method': 'fill', 'shape': 'box', 'size': 96, **options}
    return FaceBlurrer(RedSquareDetector(missed), **options)


def make_image(*args, **options):
    return Image.fromarray(make_scene(*args, **options)[..., ::-1])


def read_all_pages(path):
    with open_image(path) as image:
        return [
            (
                np.array(page.convert('RGB'))[..., ::-1],
                page.info.get('duration'),
            )
            for page in ImageSequence.Iterator(image)
        ]


def test_call_redacts_only_the_expanded_box():
    image = make_scene()
    expected = make_scene()
    expected[12:36, 20:44] = 0
    assert (make_blurrer()(image) == expected).all()
    assert (image == make_scene()).all()


@pytest.mark.parametrize(
    'suffix',
    ['.JPG', '.png', '.webp', '.tif', '.heic', '.avif', '.gif', '.jp2'],
)
def test_file_removes_all_metadata(tmp_path, suffix):
    source, output = tmp_path / f'é{suffix}', tmp_path / f'out{suffix}'
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[MAKE] = 'SECRET'
    exif.get_ifd(GPS)[27] = 'SECRET'
    text.add_text('Author', 'SECRET')
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile('sRGB'))
    make_image().save(
        source,
        exif=exif.tobytes(),
        comment='SECRET',
        xmp=b'<x>SECRET</x>',
        pnginfo=text,
        icc_profile=profile.tobytes(),
    )
    assert b'SECRET' in source.read_bytes()
    assert make_blurrer().file(source, output).faces >= 1
    assert b'SECRET' not in output.read_bytes()
    with open_image(output) as image:
        assert not {MAKE, GPS} & set(image.getexif())
        assert not image.info.get('icc_profile')
    assert read_image(output)[18:30, 26:38].max() < 30


def test_file_drops_second_jpeg_image_and_trailing_video(tmp_path):
    source, output = tmp_path / 'a.jpg', tmp_path / 'out.jpg'
    make_image().save(
        source, 'MPO', save_all=True, append_images=[make_image(60)]
    )
    source.write_bytes(source.read_bytes() + b'ftypSECRET')
    make_blurrer().file(source, output)
    assert output.read_bytes().count(b'\xff\xd8\xff') == 1
    assert b'SECRET' not in output.read_bytes()


@pytest.mark.parametrize('suffix', ['.png', '.tif'])
@pytest.mark.parametrize('orientation', range(1, 9))
def test_file_applies_exif_orientation(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    source = tmp_path / f'a{suffix}'
    make_image().save(source, exif=exif)
    make_blurrer().file(source, tmp_path / 'out.png')
    expected = make_blurrer()(read_image(source))
    assert expected.shape[0] == (64 if orientation < 5 else 96)
    assert (read_image(tmp_path / 'out.png') == expected).all()


@pytest.mark.parametrize('mode', ['P', 'CMYK', 'RGBA', 'I;16'])
def test_file_converts_every_pixel_mode(tmp_path, mode):
    source = tmp_path / 'wrong.jpg'
    if mode == 'I;16':
        grey = np.full((1, 1), 128 * 257, np.uint16)
        image, expected = Image.fromarray(grey), np.full((1, 1, 3), 128)
    else:
        image = (
            make_image().quantize()
            if mode == 'P'
            else make_image().convert(mode)
        )
        expected = make_blurrer()(make_scene())
    image.save(source, 'TIFF')
    make_blurrer().file(source, tmp_path / 'out.png')
    assert (read_image(tmp_path / 'out.png') == expected).all()


def test_file_erases_transparent_pixels(tmp_path):
    image = np.dstack((make_scene(), np.full((64, 96), 255, np.uint8)))
    image[:, 60:] = 1, 2, 3, 0
    image[16:32, 24:40, 3] = 1  # Invisible, but all there.
    cv2.imwrite(str(tmp_path / 'a.png'), image)
    make_blurrer().file(tmp_path / 'a.png', tmp_path / 'out.png')
    written = np.array(Image.open(tmp_path / 'out.png'))
    assert not written[:, 60:].any()
    assert (written[12:36, 20:44] == (0, 0, 0, 255)).all()
    make_blurrer().file(tmp_path / 'a.png', tmp_path / 'out.bmp')
    assert (read_image(tmp_path / 'out.bmp')[:, 60:] == 255).all()


@pytest.mark.parametrize('suffix', ['.gif', '.png', '.webp', '.avif'])
@pytest.mark.parametrize('loop', [0, 3])
def test_file_redacts_every_animation_frame(tmp_path, suffix, loop):
    source, output = tmp_path / f'a{suffix}', tmp_path / f'out{suffix}'
    first, *rest = (make_image(20 + 5 * index) for index in range(4))
    durations = [40, 120, 60, 200]
    first.save(
        source,
        save_all=True,
        append_images=rest,
        duration=durations,
        loop=loop,
    )
    assert make_blurrer(missed={0, 2}).file(source, output).frames == 4
    written = read_all_pages(output)
    assert [count_red_pixels(page) for page, _ in written] == [0] * 4
    assert [duration for _, duration in written] == durations
    loops = [Image.open(path).info.get('loop') for path in (source, output)]
    assert loops[0] == loops[1]


def test_file_adds_no_loop_to_a_single_play_gif(tmp_path):
    source = tmp_path / 'a.gif'
    make_image().save(source, save_all=True, append_images=[make_image(70)])
    make_blurrer(carry=0).file(source, tmp_path / 'out.gif')
    assert 'loop' not in Image.open(tmp_path / 'out.gif').info


@pytest.mark.parametrize('suffix', ['.tif', '.heic', '.mpo'])
def test_file_redacts_pages_independently(tmp_path, suffix):
    source, output = tmp_path / f'a{suffix}', tmp_path / f'out{suffix}'
    other = make_image(4, 60, shape=(96, 64))
    make_image().save(source, save_all=True, append_images=[other])
    make_blurrer().file(source, output)
    (first, _), (second, _) = read_all_pages(output)
    assert (first.shape[0], second.shape[0]) == (64, 96)
    assert count_red_pixels(first) == count_red_pixels(second) == 0
    assert second[:40].min() > 100
    with pytest.raises(InputError, match='cannot hold 2 pages'):
        make_blurrer().file(source, tmp_path / 'out.jpg')


def test_file_rejects_too_many_total_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, 'MAX_TOTAL_PIXELS', 10_000)
    source = tmp_path / 'a.gif'
    make_image().save(source, save_all=True, append_images=[make_image(70)])
    with pytest.raises(InputError, match='in all'):
        make_blurrer().file(source, tmp_path / 'out.gif')


def find_red_frames(path):
    with Video(path) as video:
        return [
            frame.index for frame in video if count_red_pixels(frame.to_bgr())
        ]


@pytest.mark.parametrize('degrees', [0, 90, 180])
def test_file_redacts_video_frames_without_detections(tmp_path, degrees):
    source = write_clip(
        tmp_path / 'a.mp4',
        [make_scene(4 + 2 * index) for index in range(30)],
        prepare=lambda _, stream: stream.set_display_rotation(degrees),
    )
    output = tmp_path / 'out.mp4'
    missed = [*range(5), *range(10, 18), *range(25, 30)]
    result = make_blurrer(missed).file(source, output)
    assert (result.frames, result.faces) == (30, 1)
    assert find_red_frames(output) == []
    make_blurrer(missed, carry=0).file(source, output)
    assert find_red_frames(output) == missed


@pytest.mark.parametrize('interval', [10, 40, 100])
def test_carry_is_in_seconds_despite_a_pause(tmp_path, interval):
    times = [*range(0, 1600, interval), 60_000]
    source = write_clip(tmp_path / 'a.mp4', [make_scene()] * len(times), times)
    missed = [index for index, time in enumerate(times) if time != 800]
    make_blurrer(missed, carry=0.4).file(source, tmp_path / 'out.mp4')
    expected = [i for i, time in enumerate(times) if abs(time - 800) > 400]
    assert find_red_frames(tmp_path / 'out.mp4') == expected


def test_default_size_redacts_what_only_the_downscaled_pass_finds(tmp_path):
    # A halftone: no pixel is red, but the mean of two rows is.
    image = make_scene(side=0, shape=(128, 1024))
    image[32:96:2, 32:96], image[33:96:2, 32:96] = (90, 0, 255), (0, 90, 255)
    assert len(FaceDetector(RedSquareDetector())(image)) == 1
    assert len(FaceDetector(RedSquareDetector(), size='original')(image)) == 0
    default_blurrer = FaceBlurrer(RedSquareDetector(), method='fill')
    assert not default_blurrer(image)[32:96, 32:96].any()
    cv2.imwrite(str(tmp_path / 'a.png'), image)
    default_blurrer.file(tmp_path / 'a.png', tmp_path / 'out.png')
    assert not read_image(tmp_path / 'out.png')[32:96, 32:96].any()


def test_file_buffers_a_bounded_number_of_frames(tmp_path):
    source = write_clip(tmp_path / 'a.mp4', [make_scene()] * 150)
    alive = []

    def count(done, total):
        if done == total:
            alive.append(sum(type(o) is Frame for o in gc.get_objects()))

    gc.collect()
    make_blurrer().file(source, tmp_path / 'out.mp4', count)
    assert 13 < alive[0] < 20


def test_file_keeps_old_output_on_interrupt(tmp_path):
    source = write_clip(tmp_path / 'a.mp4', [make_scene()] * 100)
    output = tmp_path / 'out.mp4'
    output.write_text('old')

    def interrupt(done, _):
        if done == 90:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_blurrer().file(source, output, interrupt)
    assert sorted(tmp_path.iterdir()) == [source, output]
    assert output.read_text() == 'old'


@pytest.mark.parametrize(
    'options', [dict(method='smear'), dict(margin=-0.1), dict(carry=np.nan)]
)
def test_constructor_names_an_invalid_argument(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make_blurrer(**options)
