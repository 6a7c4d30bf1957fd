"""Cameras and streams, with red squares for faces."""

import itertools
import json
import signal
import time
from pathlib import Path

import pytest

from mmfacedet import FaceBlurrer, FaceDetector, InputError
from mmfacedet.inference import detector
from mmfacedet.media.live_source import LiveSource, is_live_address
from mmfacedet.media.video import live
from mmfacedet.media.video.reader import Video
from tests.clips import (
    RedSquareDetector,
    count_red_pixels,
    make_scene,
    write_clip,
)
from tests.commands import run_command, run_failing_command
from tests.stream_server import (
    serve_stream,
    write_motion_jpeg,
    write_rtp,
    write_transport_stream,
)

pytestmark = pytest.mark.slow
SQUARE = [24, 16, 40, 32]


@pytest.fixture(autouse=True)
def backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    monkeypatch.setattr(live, 'RETRY_INTERVAL', 0.2)
    backend = RedSquareDetector()
    monkeypatch.setattr(detector, 'load_backend', lambda *_: backend)
    return backend


def read_frames(path):
    with Video(path) as video:
        return [(frame.time, frame.to_bgr()) for frame in video]


@pytest.mark.parametrize(
    'write_stream', [write_motion_jpeg, write_transport_stream, write_rtp]
)
def test_detect_reads_stream_and_omits_password(write_stream):
    with serve_stream(write_stream) as url:
        result = run_command(
            *('detect', url, '-o', 'out', '--size', 96),
            *('--duration', 1.5, '--track'),
        )
    text = Path('out/faces.json').read_text()
    records = json.loads(text)['images']
    [face] = records[-1]['faces']
    assert face['box'] == pytest.approx(SQUARE, abs=2)
    assert face['id'] == 0
    assert records[-1]['time'] < 1.5
    [drawn] = Path('out/drawn').iterdir()
    assert len(read_frames(drawn)) == len(records) > 1
    assert result['files'][0]['file'] == f'{url[:4]}-127.0.0.1'
    assert 'secret' not in f'{text}{result}{drawn}'


def test_video_drops_frames_for_a_slow_consumer():
    times = []
    with serve_stream() as url:
        for faces in itertools.islice(FaceDetector(size=96).video(url), 4):
            times.append(faces.time)
            time.sleep(0.3)
    # Consecutive frames of the stream are 0.02 s apart.
    assert times[-1] - times[1] > 0.4


def test_live_video_reconnects_and_ends_after_the_timeout(monkeypatch):
    monkeypatch.setattr(live, 'RECONNECT_TIMEOUT', 2)
    with (
        serve_stream(frame_counts=[40, 40]) as url,
        live.LiveVideo(LiveSource(url)) as video,
    ):
        times = [frame.time for frame in video]
    assert max(b - a for a, b in itertools.pairwise(times)) >= 0.2
    assert 'connections lost: 2' in video.notes
    assert '404' in video.notes[0]


@pytest.mark.parametrize('signal_number', [signal.SIGINT, signal.SIGTERM])
def test_blur_completes_its_output_on_a_signal(signal_number):
    def interrupt_recording(frame_count, _):
        if frame_count == 5:
            signal.raise_signal(signal_number)

    handler = signal.getsignal(signal_number)
    blurrer = FaceBlurrer(method='fill', size=96)
    with serve_stream() as url:
        result = blurrer.file(url, 'out.mp4', interrupt_recording)
    red_counts = [count_red_pixels(x) for _, x in read_frames('out.mp4')]
    assert (result.frames, result.faces, red_counts) == (5, 1, [0] * 5)
    assert signal.getsignal(signal_number) == handler


def test_blur_names_a_recording_in_a_directory_by_its_start():
    with serve_stream() as url:
        run_command('blur', url, '-o', 'out', '--size', 96, '--duration', 0.2)
    [path] = Path('out').iterdir()
    assert path.match('http-127.0.0.1-20??????-??????.mp4')


@pytest.mark.parametrize(
    ('command', 'output', 'existing'),
    [('blur', 'a.mp4', 'a.mp4'), ('detect', '.', 'faces.json')],
)
def test_live_command_keeps_an_earlier_recording(
    command, output, existing, capsys
):
    Path(existing).write_text('earlier')
    error = run_failing_command(capsys, command, 'camera:99', '-o', output)
    assert 'earlier recording' in error
    assert Path(existing).read_text() == 'earlier'


def test_live_video_fails_at_once_without_the_password():
    with (
        serve_stream(frame_counts=[]) as url,
        pytest.raises(InputError, match=r'cannot be read.*404') as error,
    ):
        live.LiveVideo(LiveSource(url))
    assert 'secret' not in str(error.value)


def test_live_video_rejects_a_recording():
    data = write_clip(Path('a.mkv'), [make_scene()] * 5).read_bytes()
    with (
        serve_stream(lambda file, _: file.write(data)) as url,
        pytest.raises(InputError, match='download it first'),
    ):
        live.LiveVideo(LiveSource(url))


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [
        (['ftp://u:secret@127.0.0.1/a'], 'ftp:// is not supported'),
        (['rtsp://u:secret/x@127.0.0.1/a'], 'Percent-encode'),
        (['rtsp://u:secret@127.0.0.1/a', 'camera:99'], 'the only source'),
        (['a.mp4', '--duration', 1], 'one camera or stream'),
        (['camera:99', '--duration', 0], 'must be positive'),
    ],
)
def test_detect_rejects_invalid_live_arguments(arguments, expected, capsys):
    error = run_failing_command(capsys, 'detect', *arguments)
    assert expected in error
    assert 'secret' not in error


def test_is_live_address_prefers_an_existing_file():
    assert is_live_address('camera:0')
    Path('camera:0').touch()
    assert not is_live_address('camera:0')
