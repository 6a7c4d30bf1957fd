import av
import numpy as np
import pytest

from mmfacedet.errors import InputError
from mmfacedet.media.video.reader import Video
from tests.clips import concatenate_clips, make_scene, write_clip


def test_video_yields_variable_frame_times(tmp_path):
    times = [500, 540, 700, 710, 1500]
    images = [make_scene(x=8 * index) for index in range(5)]
    with Video(write_clip(tmp_path / 'a.mkv', images, times)) as video:
        frames = list(video)
    assert [frame.index for frame in frames] == [0, 1, 2, 3, 4]
    assert [frame.time for frame in frames] == [0, 0.04, 0.2, 0.21, 1]
    for frame, image in zip(frames, images, strict=True):
        assert abs(frame.to_bgr().astype(int) - image).mean() < 5


@pytest.mark.parametrize('degrees', [0, 90, 180, 270])
@pytest.mark.parametrize('mirrored', [False, True])
def test_video_applies_the_display_matrix(tmp_path, degrees, mirrored):
    path = write_clip(
        tmp_path / 'a.mp4',
        [make_scene(8, 4)],
        prepare=lambda _, s: s.set_display_rotation(degrees, mirrored),
    )
    shown = np.rot90(make_scene(8, 4), degrees // 90)
    shown = shown[:, ::-1] if mirrored else shown
    with Video(path) as video:
        (frame,) = video
    assert frame.shape == shown.shape[:2] == frame.get_planes()[0].shape
    assert abs(frame.to_bgr().astype(int) - shown).mean() < 5


@pytest.mark.parametrize('name', ['a.h264', 'a.avi', 'a.ts', 'vidéo: 1.MOV'])
def test_video_yields_constant_intervals_in_every_container(tmp_path, name):
    path = write_clip(tmp_path / name, [make_scene(x) for x in range(12)])
    with Video(path) as video:
        times = [frame.time for frame in video]
    assert times == pytest.approx(np.arange(12) / 25)


def test_planes_do_not_alias_decoder_buffers(tmp_path):
    with Video(write_clip(tmp_path / 'a.mp4', [make_scene()] * 8)) as video:
        for frame in video:
            assert abs(frame.to_bgr().astype(int) - make_scene()).mean() < 5
            frame.get_planes()[0][:] = 0


def test_video_rejects_a_playlist(tmp_path):
    write_clip(tmp_path / 'other.mp4', [make_scene()])
    playlist = tmp_path / 'list.mp4'
    playlist.write_text('ffconcat version 1.0\nfile other.mp4\n')
    with pytest.raises(InputError, match='not a readable video'):
        Video(playlist)


def test_video_treats_a_protocol_as_a_file_name(tmp_path):
    path = write_clip(tmp_path / 'a.ts', [make_scene()])
    with pytest.raises(InputError, match='no such file'):
        Video(f'concat:{path}|{path}')


@pytest.mark.parametrize(
    ('name', 'options'),
    [('a.mp4', {'movflags': 'faststart'}), ('a.mkv', {}), ('a.avi', {})],
)
@pytest.mark.parametrize('fraction', [0.4, 0.55, 0.7])
def test_truncated_file_yields_decodable_frames_and_note(
    tmp_path, name, options, fraction
):
    noise = np.random.default_rng(0).integers(256, size=(100, 32, 32, 3))
    path = write_clip(tmp_path / name, noise.astype('u1'), options=options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])
    with Video(path) as video:
        assert len(list(video)) == pytest.approx(100 * fraction, abs=12)
        assert video.notes[0].startswith('truncated after')
        assert video.notes[0].endswith('of 4.0 s')


def test_video_rejects_an_audio_only_file(tmp_path):
    with av.open(tmp_path / 'a.mp4', 'w') as output:
        stream = output.add_stream('aac', 48_000, layout='mono')
        silence = np.zeros((1, 4096), np.float32)
        frame = av.AudioFrame.from_ndarray(silence, 'fltp', 'mono')
        frame.sample_rate = 48_000
        output.mux(stream.encode(frame) + stream.encode())
    with pytest.raises(InputError, match='no readable video stream'):
        Video(tmp_path / 'a.mp4')


def test_video_rejects_oversized_frames(tmp_path, monkeypatch):
    monkeypatch.setattr('mmfacedet.media.video.decoder.MAX_FRAME_PIXELS', 6000)
    with pytest.raises(InputError, match='96 x 64 are past the limit'):
        Video(write_clip(tmp_path / 'a.mp4', [make_scene()]))


def test_video_reports_no_truncation_at_a_low_frame_rate(tmp_path):
    times = [0, 5000, 10_000, 15_000, 20_000]
    with Video(
        write_clip(tmp_path / 'a.mkv', [make_scene()] * 5, times)
    ) as video:
        assert [frame.time * 1000 for frame in video] == times
        assert video.notes == []


def test_video_accepts_a_latin_1_title(tmp_path):
    def name(output, _):
        output.metadata['title'] = 'cafXXX'

    path = write_clip(tmp_path / 'a.avi', [make_scene()] * 3, prepare=name)
    assert b'cafXXX' in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b'cafXXX', b'caf\xe9\xe9\xe9'))
    with Video(path) as video:
        assert [frame.index for frame in video] == [0, 1, 2]


@pytest.mark.parametrize('name', ['a.flv', 'a.mp4'])
@pytest.mark.parametrize('audio', [None, 'aac'])
@pytest.mark.parametrize('part_count', [1, 2])
def test_video_notes_unread_concatenated_file(
    tmp_path, name, audio, part_count
):
    parts = [dict(images=[make_scene()] * 10, audio=audio)] * part_count
    with Video(concatenate_clips(tmp_path / name, *parts)) as video:
        assert len(list(video)) == 10
    note_types = [note.split(':')[0] for note in video.notes]
    assert note_types == ['concatenated files'] * (part_count - 1)
