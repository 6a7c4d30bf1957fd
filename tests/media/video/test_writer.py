from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from mmfacedet.errors import InputError
from mmfacedet.media.video.reader import Video
from mmfacedet.media.video.writer import MUXERS, write_video
from tests.clips import (
    SAMPLE_RATE,
    make_scene,
    read_frames,
    rewrite_video,
    write_clip,
)


def read_audio_packets(path):
    with av.open(path) as file:
        return [
            (bytes(packet), packet.pts * packet.time_base)
            for packet in file.demux(audio=0)
            if packet.size
        ]


@pytest.mark.parametrize('suffix', MUXERS)
@pytest.mark.parametrize('audio', ['aac', 'pcm_mulaw'])
def test_write_video_keeps_video_and_audio_in_every_container(
    tmp_path, suffix, audio
):
    images = [make_scene(2 * x) for x in range(25)]
    source = write_clip(tmp_path / 'a.mov', images, audio=audio)
    output = rewrite_video(source, f'out{suffix}')
    frames = read_frames(output)
    assert [f.time for f in frames] == pytest.approx(np.arange(25) / 25)
    assert abs(frames[20].to_bgr().astype(int) - images[20]).mean() < 5
    with av.open(output) as file:
        wave = np.hstack([f.to_ndarray()[0] for f in file.decode(audio=0)])
    assert len(wave) == pytest.approx(SAMPLE_RATE, rel=0.05)
    pitch = abs(np.fft.rfft(wave)).argmax() * SAMPLE_RATE / len(wave)
    assert pitch == pytest.approx(1000, abs=2)


def test_write_video_copies_audio_exactly_or_omits_it(tmp_path):
    source = write_clip(tmp_path / 'a.mp4', [make_scene()] * 25, audio='aac')
    assert read_audio_packets(rewrite_video(source)) == read_audio_packets(
        source
    )
    with av.open(rewrite_video(source, audio=False)) as file:
        assert [stream.type for stream in file.streams] == ['video']


def test_write_video_keeps_variable_times_and_start_offset(tmp_path):
    times = [200, 233, 400, 410, 900, 940]
    source = write_clip(
        tmp_path / 'a.mkv', [make_scene()] * 6, times, audio='flac'
    )
    with av.open(rewrite_video(source)) as file:
        assert [round(f.time * 1000) for f in file.decode(video=0)] == times


@pytest.mark.parametrize('name', ['out.mp4', 'out.mkv', 'out.webm'])
def test_write_video_keeps_rotation_and_aspect_ratio(tmp_path, name):
    def prepare(_, stream):
        stream.set_display_rotation(-90)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    source = write_clip(tmp_path / 'a.mp4', [make_scene()], prepare=prepare)
    with av.open(rewrite_video(source, name)) as file:
        assert next(file.decode(video=0)).rotation == -90
        if name != 'out.webm':
            assert file.streams[0].sample_aspect_ratio == Fraction(4, 3)
    with pytest.raises(InputError, match='cannot keep the rotation'):
        rewrite_video(source, 'out.avi')


@pytest.mark.parametrize(
    ('codec', 'pixels', 'shape', 'written'),
    [
        ('libx264', 'yuv420p10le', (64, 96), 'yuv420p10le'),
        ('libx264', 'yuv444p', (63, 95), 'yuv444p'),
        ('mjpeg', 'yuvj422p', (64, 96), 'yuvj420p'),
        ('png', 'rgb24', (64, 96), 'yuv420p'),
        ('png', 'gray', (64, 96), 'yuvj420p'),
    ],
)
def test_write_video_keeps_colours(tmp_path, codec, pixels, shape, written):
    image = np.full((*shape, 3), (20, 200, 60), np.uint8)
    source = write_clip(tmp_path / 'a.mov', [image], None, codec, pixels)
    output = rewrite_video(source)
    before, after = (
        read_frames(source)[0].to_bgr(),
        read_frames(output)[0].to_bgr(),
    )
    assert abs(after.astype(int) - before).max() <= 4
    with av.open(output) as file:
        assert file.streams[0].codec_context.pix_fmt == written


def test_ten_bit_video_is_written_to_webm(tmp_path):
    source = write_clip(
        tmp_path / 'a.mp4', [make_scene()], pixels='yuv420p10le'
    )
    (frame,) = read_frames(rewrite_video(source, 'out.webm'))
    assert abs(frame.to_bgr().astype(int) - make_scene()).mean() < 5


def test_replace_keeps_colours_and_rotation(tmp_path):
    def prepare(_, stream):
        stream.set_display_rotation(90)
        stream.codec_context.colorspace = 1

    source = write_clip(tmp_path / 'a.mp4', [make_scene()], prepare=prepare)
    drawn = np.full((96, 64, 3), (20, 200, 60), np.uint8)
    drawn[:32, :16] = 255
    with Video(source) as video:
        (frame,) = video
        frame.replace(drawn)
        write_video(video, [frame], tmp_path / 'out.mp4')
    shown = read_frames(tmp_path / 'out.mp4')[0].to_bgr()
    assert abs(shown.astype(int) - drawn).mean() < 2.5


@pytest.mark.parametrize('suffix', ['.mp4', '.mkv'])
def test_write_video_drops_metadata_and_other_tracks(tmp_path, suffix):
    def prepare(output, stream):
        output.metadata.update(
            title='SECRET', location='+48.85+002.29/', comment='SECRET'
        )
        for each in output.streams:
            each.metadata.update(title='SECRET', handler_name='SECRET')
        # A second camera, and a cover that is larger than the video.
        extras = {'mpeg4': (32, 'yuv420p'), 'png': (128, 'rgb24')}
        streams = [
            output.add_stream(
                codec, 25, width=side, height=side, pix_fmt=pixel_format
            )
            for codec, (side, pixel_format) in extras.items()
            if codec != 'png' or suffix == '.mp4'
        ]
        if suffix == '.mp4':
            streams[1].disposition = Disposition.attached_pic
            stream.metadata['timecode'] = '01:00:00:00'
        else:
            output.add_attachment('track.gpx', 'text/xml', b'SECRET')
        for extra in streams:
            frame = av.VideoFrame.from_ndarray(make_scene(), 'bgr24')
            output.mux(extra.encode(frame) + extra.encode())

    source = write_clip(
        tmp_path / f'a{suffix}',
        [make_scene()] * 3,
        audio='aac',
        prepare=prepare,
    )
    assert b'SECRET' in source.read_bytes()
    output = rewrite_video(source, f'out{suffix}')
    assert b'SECRET' not in output.read_bytes()
    with av.open(output) as file:
        assert [stream.type for stream in file.streams] == ['video', 'audio']
        assert file.streams[0].codec_context.width == 96
        assert 'location' not in map(str.lower, file.metadata)


def test_write_video_plays_concatenated_recordings_in_sequence(tmp_path):
    source = write_clip(tmp_path / 'a.ts', [make_scene()] * 50, audio='ac3')
    source.write_bytes(source.read_bytes() * 2)
    output = rewrite_video(source)
    # The second part starts after the first one's 2.016 s of audio.
    assert read_frames(output)[-1].time == pytest.approx(2.016 + 49 / 25)
    assert read_audio_packets(output)[-1][1] == pytest.approx(4, abs=0.1)


def test_write_video_omits_trimmed_audio(tmp_path):
    complete = write_clip(
        tmp_path / 'whole.mp4', [make_scene()] * 50, audio='aac'
    )
    with (
        av.open(complete) as file,
        av.open(tmp_path / 'a.mp4', 'w') as trimmed,
    ):
        copies = list(map(trimmed.add_stream_from_template, file.streams))
        for packet in filter(lambda p: p.size, file.demux()):
            second = int(1 / packet.time_base)
            packet.pts, packet.dts = packet.pts - second, packet.dts - second
            packet.stream = copies[packet.stream.index]
            trimmed.mux(packet)
    output = rewrite_video(tmp_path / 'a.mp4', 'out.mkv')
    assert len(read_frames(output)) == 25
    assert read_audio_packets(output)[-1][1] < 1.2


@pytest.mark.parametrize(
    ('name', 'codec', 'pixels'),
    [('a.mov', 'png', 'rgba'), ('a.webm', 'libvpx-vp9', 'yuva420p')],
)
def test_write_video_composites_transparent_pixels_on_black(
    tmp_path, name, codec, pixels
):
    image = np.full((64, 96, 4), 255, np.uint8)
    image[:, 48:, 3] = 0
    source = write_clip(tmp_path / name, [image] * 3, None, codec, pixels)
    frames = read_frames(rewrite_video(source))
    assert [frame.time for frame in frames] == [0, 0.04, 0.08]
    assert frames[2].to_bgr()[:, :44].min() > 240
    assert frames[2].to_bgr()[:, 52:].max() < 10
