"""Frames and audio keep their times, whatever the source's timestamps do."""

import struct

import av
import numpy as np
import pytest
from av.stream import Disposition

from mmfacedet.errors import InputError
from mmfacedet.media.video.audio import AudioRemuxer
from mmfacedet.media.video.reader import Video
from mmfacedet.media.video.writer import MUXERS, write_video
from tests.clips import (
    concatenate_clips,
    make_scene,
    make_tone,
    read_frames,
    rewrite_video,
    write_clip,
)


def make_part(seconds, audio='aac', **options):
    return dict(images=[make_scene()] * (25 * seconds), audio=audio, **options)


def get_frame_times(path):
    with av.open(path) as file:
        return [frame.time for frame in file.decode(video=0)]


def get_tone_intervals(path):
    """Return the (start, end) seconds of each tone, as a player times them.

    Players use only the first timestamp, and then count samples.
    """
    with av.open(path) as file:
        frames = list(file.decode(audio=0))
    assert len({(f.sample_rate, f.layout.name) for f in frames}) == 1
    durations = [frame.samples / frame.sample_rate for frame in frames]
    times = frames[0].time + np.r_[0, np.cumsum(durations)]
    is_loud = [abs(frame.to_ndarray()).max() > 0.05 for frame in frames]
    edges = times[np.flatnonzero(np.diff(np.r_[0, is_loud, 0]))]
    # Codec padding leaves a short silence at a join.
    gaps = np.flatnonzero(edges[2::2] - edges[1:-1:2] < 0.1)
    return np.delete(edges, np.r_[2 * gaps + 1, 2 * gaps + 2]).reshape(-1, 2)


def assert_timing(path, seconds, tones):
    times = get_frame_times(path)
    assert times == pytest.approx(np.arange(25 * seconds) / 25, abs=0.12)
    np.testing.assert_allclose(get_tone_intervals(path), tones, atol=0.12)


OTHER_ID = dict(mpegts_start_pid='512')
MPEG2 = dict(codec='mpeg2video', audio='mp2')
CONCATENATIONS = dict(
    clock_wraps=([make_part(4, start=95_442)], 4, [(0, 4)]),
    clock_jumps=([make_part(1), make_part(1, start=5000)], 2, [(0, 2)]),
    clock_restarts=([make_part(1, start=5000), make_part(1)], 2, [(0, 2)]),
    short_audio=(
        [make_part(2, audio_frames=range(25))] * 3,
        6,
        [(0, 1), (2, 3), (4, 5)],
    ),
    id_changes=(
        [make_part(7), make_part(1, start=7, options=OTHER_ID)],
        8,
        [(0, 8)],
    ),
    id_and_codec_alternate=(
        [make_part(1), make_part(1, options=OTHER_ID, **MPEG2)] * 2,
        4,
        [(0, 4)],
    ),
    audio_only_in_middle=(
        [
            make_part(7, None),
            make_part(1, start=7),
            make_part(1, None, start=8),
        ],
        9,
        [(7, 8)],
    ),
    sample_rate_changes=(
        [make_part(1), make_part(1, start=1, sample_rate=16_000)],
        2,
        [(0, 2)],
    ),
    layout_changes=(
        [make_part(1, layout='stereo', **MPEG2), make_part(1, **MPEG2)],
        2,
        [(0, 2)],
    ),
)


@pytest.mark.parametrize('name', ['out.mp4', 'out.webm'])
@pytest.mark.parametrize('case', CONCATENATIONS)
def test_concatenated_recordings_stay_synchronised(tmp_path, case, name):
    parts, seconds, tones = CONCATENATIONS[case]
    source = concatenate_clips(tmp_path / 'a.ts', *parts)
    assert_timing(rewrite_video(source, name), seconds, tones)


@pytest.mark.parametrize(
    'stream_id', [b'\xe0', b'\xc0'], ids=['video', 'audio']
)
@pytest.mark.parametrize('byte_index', [9, 10])
def test_corrupt_timestamp_shifts_nothing(tmp_path, stream_id, byte_index):
    source = write_clip(tmp_path / 'a.ts', **make_part(3))
    data = bytearray(source.read_bytes())
    # One bit of a PES header's PTS, which is then minutes or hours ahead.
    offset = data.index(b'\0\0\1' + stream_id, len(data) // 2)
    data[offset + byte_index] ^= 4
    source.write_bytes(data)
    assert_timing(rewrite_video(source), 3, [(0, 3)])


def test_audio_gap_becomes_silence(tmp_path):
    part = make_part(4, audio_frames=[*range(25), *range(75, 100)])
    source = write_clip(tmp_path / 'a.mkv', **part | dict(audio='pcm_s16le'))
    assert_timing(rewrite_video(source), 4, [(0, 1), (3, 4)])


def test_late_audio_keeps_its_time_in_avi(tmp_path):
    part = make_part(2, 'ac3', audio_frames=range(25, 50))
    output = rewrite_video(write_clip(tmp_path / 'a.mkv', **part), 'out.avi')
    np.testing.assert_allclose(get_tone_intervals(output), [(1, 2)], atol=0.1)


def test_pause_keeps_its_duration_in_avi(tmp_path):
    times = [*range(0, 1000, 40), 20_000]
    source = write_clip(tmp_path / 'a.mp4', [make_scene()] * 26, times)
    frames = read_frames(rewrite_video(source, 'out.avi'))
    assert [1000 * frame.time for frame in frames] == pytest.approx(times)


@pytest.mark.parametrize('name', ['out.mp4', 'out.mkv'])
def test_edit_list_limits_frames_and_audio(tmp_path, name):
    source = write_clip(tmp_path / 'a.mp4', **make_part(5))
    data = bytearray(source.read_bytes())
    (movie_scale,) = struct.unpack_from('>I', data, data.rfind(b'mvhd') + 16)
    offset = data.rfind(b'moov')
    for _ in range(2):  # Present seconds 2 to 3 of both tracks.
        offset = data.index(b'elst', offset + 1)
        scale_offset = data.index(b'mdhd', offset) + 16
        (scale,) = struct.unpack_from('>I', data, scale_offset)
        (start,) = struct.unpack_from('>i', data, offset + 16)
        entry = movie_scale, start + 2 * scale
        struct.pack_into('>Ii', data, offset + 12, *entry)
    source.write_bytes(data)
    output = rewrite_video(source, name)
    assert_timing(output, 1, [(0, 1)])
    with av.open(output) as file:
        stored = sum(p.duration * p.time_base for p in file.demux(audio=0))
    assert stored < 1.07


@pytest.mark.parametrize('suffix', MUXERS)
@pytest.mark.parametrize(
    ('name', 'codec', 'audio'),
    [
        ('a.avi', 'mpeg4', 'pcm_s16le'),
        ('a.webm', 'libvpx', 'libopus'),
        ('a.vob', 'mpeg2video', 'ac3'),
        ('a.mxf', 'mpeg2video', 'pcm_s16le'),
        ('a.ts', 'libx264', 'aac'),
    ],
)
def test_audio_survives_every_conversion(tmp_path, name, codec, audio, suffix):
    source = write_clip(tmp_path / name, **make_part(1, audio, codec=codec))
    assert_timing(rewrite_video(source, f'out{suffix}'), 1, [(0, 1)])


def write_audio_tracks(path, enabled):
    """Write an MP4 whose audio tracks have these `enabled` flags."""

    def add_tracks(output, _):
        streams = [output.add_stream('aac', 48_000) for _ in enabled]
        for stream in streams:
            output.mux(stream.encode(make_tone(0)) + stream.encode())

    write_clip(path, [make_scene()], prepare=add_tracks)
    data = bytearray(path.read_bytes())
    offset = data.index(b'tkhd', data.rfind(b'moov'))
    for flag in enabled:
        offset = data.index(b'tkhd', offset + 1)
        data[offset + 7] = 2 + flag
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ('enabled', 'name', 'expected'),
    [
        ([False], 'out.mp4', []),
        ([False], 'out.mkv', []),
        ([False, True], 'out.mp4', [False, True]),
        ([False, True], 'out.mkv', [False, True]),
        ([False, True], 'out.avi', [False]),  # AVI has no such flag.
    ],
)
def test_disabled_audio_track_is_not_enabled(
    tmp_path, enabled, name, expected
):
    source = write_audio_tracks(tmp_path / 'a.mp4', enabled)
    with av.open(rewrite_video(source, name)) as file:
        flags = [stream.disposition for stream in file.streams.audio]
    assert [bool(flag & Disposition.default) for flag in flags] == expected


def test_concurrent_audio_streams_stay_separate_tracks(tmp_path):
    source = write_clip(tmp_path / 'a.ts', **make_part(2))
    with av.open(source) as file, av.open(tmp_path / 'b.ts', 'w') as output:
        video, audio = file.streams
        copies = list(
            map(output.add_stream_from_template, (video, audio, audio))
        )
        for packet in filter(lambda packet: packet.size, file.demux()):
            for copy in copies[1:] if packet.stream is audio else copies[:1]:
                packet.stream = copy
                output.mux(packet)
    with av.open(rewrite_video(tmp_path / 'b.ts')) as file:
        assert [stream.frames for stream in file.streams.audio] == [95, 95]


def test_write_video_rejects_missing_frames(tmp_path):
    source = write_clip(tmp_path / 'a.mp4', **make_part(1))
    with (
        Video(source) as video,
        pytest.raises(InputError, match='frame count is 24 instead of 25'),
    ):
        frames = (frame for frame in video if frame.index != 3)
        write_video(video, frames, tmp_path / 'out.mp4')


def test_write_video_rejects_shortened_duration(tmp_path):
    def halve_time(frame):
        frame.pts //= 2
        return frame

    source = write_clip(tmp_path / 'a.mp4', **make_part(2, None))
    with (
        Video(source) as video,
        pytest.raises(InputError, match=r'seconds is 1\.\d+ instead of 2'),
    ):
        write_video(video, map(halve_time, video), tmp_path / 'out.mp4')


def test_write_video_rejects_missing_audio(tmp_path, monkeypatch):
    write_until = AudioRemuxer.write_until
    monkeypatch.setattr(
        AudioRemuxer,
        'write_until',
        lambda self, time: write_until(self, min(time, 1)),
    )
    with pytest.raises(InputError, match='end of audio track 1'):
        rewrite_video(write_clip(tmp_path / 'a.mp4', **make_part(2)))


@pytest.mark.parametrize('damaged_count', [2, 40])
def test_undecodable_frames_are_noted_or_rejected(tmp_path, damaged_count):
    source = write_clip(
        tmp_path / 'a.mov', [make_scene()] * 100, None, 'png', 'rgb24'
    )
    chunks = source.read_bytes().split(b'\x89PNG')
    signatures = [b'\x89PNG'] * 100 + [b'']
    signatures[10 : 10 + damaged_count] = [bytes(4)] * damaged_count
    source.write_bytes(b''.join(map(bytes.__add__, chunks, signatures)))
    message = f'{damaged_count} of 100 frames cannot be decoded'
    with Video(source) as video:
        if damaged_count == 2:
            assert len(list(video)) == 98
            assert video.notes == [message]
        else:
            with pytest.raises(InputError, match=message):
                list(video)
