import numpy as np
import pytest

from mmfacedet.inference.anonymise.review import frame_reader
from tests.clips import make_scene, read_frames, write_clip


@pytest.mark.parametrize(
    ('name', 'options', 'is_seekable'),
    [
        ('a.mp4', dict(start=3), True),
        ('a.mkv', dict(times=[i * i + i for i in range(80)]), True),
        ('a.avi', dict(codec='mpeg4'), False),
        ('a.ts', {}, False),
    ],
)
def test_read_frame_matches_sequential_decoding(
    tmp_path, monkeypatch, name, options, is_seekable
):
    def prepare_stream(_, stream):
        stream.codec_context.gop_size = 12

    images = [make_scene(index) for index in range(80)]
    path = write_clip(
        tmp_path / name, images, prepare=prepare_stream, **options
    )
    frames, reader = read_frames(path), frame_reader.FrameReader()
    times = np.round([frame.time for frame in frames], 3)
    if is_seekable:
        monkeypatch.delattr(frame_reader, '_decode_all')
    for index in 79, 13, 13, 14, 11, 78, 1:
        actual = reader.read_frame(path, index, times)
        assert (actual == frames[index].to_bgr()).all()
    reader.close()
