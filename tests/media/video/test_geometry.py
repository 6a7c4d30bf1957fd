"""Faces are detected in, and redacted from, what a player shows."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
from tests.clips import (
    RedSquareDetector,
    concatenate_clips,
    count_red_pixels,
    make_scene,
    read_frames,
    rewrite_video,
    write_clip,
)


class RedSquareFinder(RedSquareDetector):
    """Misses a patch that is distorted, as a face detector does."""

    def detect_in_image(self, image, threshold):
        detections = super().detect_in_image(image, threshold)
        width, height = (detections.boxes[:, 2:] - detections.boxes[:, :2]).T
        return detections[(abs(np.log(width / height)) < 0.3) & (width > 8)]


def redact_video(source, name='out.mp4'):
    blurrer = FaceBlurrer(RedSquareFinder(), method='fill', size=128, carry=0)
    blurrer.file(source, source.with_name(name))
    return [frame.to_bgr() for frame in read_frames(source.with_name(name))]


def set_aspect_ratio(ratio):
    def prepare(_, stream):
        stream.codec_context.sample_aspect_ratio = ratio

    return prepare


def get_black_size(image):
    """Return the height and width of the filled box around (32, 24)."""
    is_black = image.max(2) < 40
    return is_black[:, 32].sum(), is_black[24].sum()


def test_interlaced_faces_are_redacted_in_both_fields(tmp_path):
    fields = [make_scene(20 * index, shape=(64, 128)) for index in range(6)]
    for top, bottom in zip(fields[::2], fields[1::2], strict=True):
        top[1::2] = bottom[1::2]

    def set_interlaced(_, stream):
        stream.codec_context.options = {'x264-params': 'tff=1', 'crf': '5'}

    source = write_clip(
        tmp_path / 'a.mkv',
        fields[::2],
        pixels='yuv444p',
        prepare=set_interlaced,
    )
    images = redact_video(source)
    assert len(images) == 3
    for index, image in enumerate(images):
        for x in 40 * index, 40 * index + 20:
            assert image[18:30, x + 1 : x + 15].max() < 40
        assert image[48:].min() > 100


@pytest.mark.parametrize('name', ['out.mp4', 'out.mkv', 'out.webm', 'out.avi'])
@pytest.mark.parametrize('size', [(96, 32), (48, 64)])
def test_anamorphic_video_is_processed_in_display_shape(tmp_path, size, name):
    ratio = Fraction(96 * size[1], 64 * size[0])
    stored = cv2.resize(make_scene(), size, interpolation=cv2.INTER_AREA)
    source = write_clip(
        tmp_path / 'a.ts', [stored] * 9, prepare=set_aspect_ratio(ratio)
    )
    for image in redact_video(source, name):
        assert image.shape == (64, 96, 3)
        assert get_black_size(image) == pytest.approx((24, 24), abs=5)


@pytest.mark.parametrize(
    'second_part',
    [
        dict(images=[make_scene(shape=(48, 96))] * 9),
        dict(
            images=[make_scene(shape=(96, 192), side=32)[:, ::3]] * 9,
            prepare=set_aspect_ratio(Fraction(3)),
        ),
    ],
)
def test_frames_of_another_shape_are_letterboxed(tmp_path, second_part):
    first_part = dict(images=[make_scene(shape=(96, 64))] * 9)
    source = concatenate_clips(tmp_path / 'a.ts', first_part, second_part)
    images = [frame.to_bgr() for frame in read_frames(rewrite_video(source))]
    assert [image.shape for image in images] == [(96, 64, 3)] * 18
    content_heights = [(image[:, 60, 1] > 100).sum() for image in images]
    assert content_heights == [96] * 9 + [32] * 9
    assert all(count_red_pixels(image) > 40 for image in images)
    assert not any(map(count_red_pixels, redact_video(source)))


def test_clean_aperture_crops_the_output(tmp_path):
    source = write_clip(tmp_path / 'a.mp4', [make_scene()] * 2)
    # 48 x 32 pixels, centred 8 left of and 4 above the frame's centre.
    box = struct.pack('>I4s8i', 40, b'clap', 48, 1, 32, 1, -8, 1, -4, 1)
    data = bytearray(source.read_bytes())
    position = data.rfind(b'avcC') - 4
    for name in b'moov trak mdia minf stbl stsd avc1'.split():
        offset = data.rfind(name, 0, position) - 4
        (size,) = struct.unpack_from('>I', data, offset)
        struct.pack_into('>I', data, offset, size + len(box))
    source.write_bytes(data[:position] + box + data[position:])
    with av.open(rewrite_video(source)) as file:
        image = next(file.decode(video=0)).to_ndarray(format='bgr24')
    assert abs(image.astype(int) - make_scene()[12:44, 16:64]).mean() < 6
