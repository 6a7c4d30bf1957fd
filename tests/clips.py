"""Makes small videos, and a stub back end that detects red patches."""

from fractions import Fraction

import av
import cv2
import numpy as np

from mmfacedet.media.video.reader import Video
from mmfacedet.media.video.writer import write_video
from mmfacedet.structures.detections import Detections

SAMPLE_RATE = 48_000


def make_scene(x=24, y=16, side=16, shape=(64, 96)):
    """A grey BGR image with a red, finely striped square."""
    image = np.full((*shape, 3), 128, np.uint8)
    image[y : y + side, x : x + side] = 0, 0, 255
    image[y : y + side : 2, x : x + side] = 0, 0, 190
    return image


def count_red_pixels(image):
    """The number of a BGR image's pixels that are as red as the square."""
    return int(_get_red_mask(image).sum())


def _get_red_mask(image):
    return (image[..., 2] > 150) & (image[..., :2].max(2) < 60)


class RedSquareDetector:
    """A back end that finds red patches, except in the calls ``missed``."""

    nms_iou = 0.4

    def __init__(self, missed=()):
        self.missed, self.calls = missed, 0

    def detect_batch(self, images, threshold):
        return [self.detect_in_image(image, threshold) for image in images]

    def detect_in_image(self, image, threshold):
        self.calls += 1
        stats = cv2.connectedComponentsWithStats(
            _get_red_mask(image).astype('u1')
        )[2]
        rows = [(x, y, x + w, y + h, 0.9) for x, y, w, h, _ in stats[1:]]
        if self.calls - 1 in self.missed:
            rows = []
        values = np.array(rows, np.float32).reshape(-1, 5)
        return Detections(values[:, :4], values[:, 4])


def write_clip(
    path,
    images,
    times=None,
    codec='libx264',
    pixels='yuv420p',
    audio=None,
    prepare=None,
    start=0,
    audio_frames=None,
    sample_rate=SAMPLE_RATE,
    layout='mono',
    **options,
):
    """Encode BGR images, 25 a second or at ``times`` in milliseconds.

    ``prepare(container, stream)`` runs before anything is written. All
    timestamps are shifted by ``start`` seconds. ``audio_frames`` holds the
    indices of the frames that have audio; by default all.
    """
    tick = Fraction(1, 1000 if times else 25)
    with av.open(f'file:{path}', 'w', **options) as output:
        stream = output.add_stream(codec, 25)
        context = stream.codec_context
        context.height, context.width = images[0].shape[:2]
        context.pix_fmt, context.time_base = pixels, tick
        audio_stream = audio and output.add_stream(
            audio, sample_rate, layout=layout
        )
        if prepare:
            prepare(output, stream)
        for index, image in enumerate(images):
            order = 'bgra' if image.shape[2] == 4 else 'bgr24'
            frame = av.VideoFrame.from_ndarray(image, order)
            frame.pts = (times[index] if times else index) + int(start / tick)
            frame.time_base = tick
            output.mux(stream.encode(frame))
            if audio_stream and (
                audio_frames is None or index in audio_frames
            ):
                tone = make_tone(index + 25 * start, sample_rate)
                output.mux(audio_stream.encode(tone))
        for each in filter(None, (stream, audio_stream)):
            output.mux(each.encode())
    return path


def make_tone(index, sample_rate=SAMPLE_RATE):
    """Return 1 kHz for the duration of the video frame ``index``."""
    samples = np.arange(sample_rate // 25) + index * sample_rate // 25
    wave = 9000 * np.sin(2 * np.pi * 1000 * samples / sample_rate)
    frame = av.AudioFrame.from_ndarray(wave[None].astype('i2'), 's16', 'mono')
    frame.sample_rate, frame.pts = sample_rate, int(samples[0])
    return frame


def concatenate_clips(path, *parts):
    """Join files byte by byte. Each part holds ``write_clip``'s arguments."""
    contents = [write_clip(path, **part).read_bytes() for part in parts]
    path.write_bytes(b''.join(contents))
    return path


def rewrite_video(source, name='out.mp4', **options):
    with Video(source) as video:
        write_video(video, video, source.with_name(name), **options)
    return source.with_name(name)


def read_frames(path):
    with Video(path) as video:
        return list(video)
