import json

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

from mmfacedet.cli import main
from mmfacedet.datasets.toy_crowds import FACE
from mmfacedet.inference.batch.journal import JOURNAL_NAME
from mmfacedet.media.images import read_image
from mmfacedet.media.output_directory import MANIFEST_NAME
from mmfacedet.media.video.reader import Video
from tests.clips import write_clip
from tests.commands import run_command, run_failing_command, run_python

PORTRAIT = get_sample_data('grace_hopper.jpg', False)


def face_of(image, scale=1):
    x1, y1, x2, y2 = (FACE * scale).astype(int)
    return image[y1:y2, x1:x2]


def detail(image):
    """The energy of features about a tenth as wide as the face."""
    small = cv2.resize(image, (24, 24), interpolation=cv2.INTER_AREA)
    return abs(cv2.Laplacian(small, cv2.CV_32F)).mean()


@pytest.mark.parametrize('method', ['blur', 'pixelate', 'fill'])
def test_blur_removes_detail_from_a_real_face(tmp_path, method):
    output = tmp_path / 'out.png'
    report = run_command('blur', PORTRAIT, '-o', output, '--method', method)
    assert report['faces'] >= 1
    before, after = face_of(read_image(PORTRAIT)), face_of(read_image(output))
    assert detail(after) < detail(before) / 2
    assert (
        len(np.unique(after)) <= dict(blur=256, pixelate=120, fill=1)[method]
    )


def test_blur_redacts_video_without_importing_torch(tmp_path):
    small = cv2.resize(read_image(PORTRAIT), None, fx=0.25, fy=0.25)
    source = write_clip(tmp_path / 'a.mp4', [small] * 4, audio='aac')
    output = tmp_path / 'out.mp4'
    script = (
        'import sys; from mmfacedet.cli import main; '
        'assert main(sys.argv[1:]) == 0; assert "torch" not in sys.modules'
    )
    text = run_python('-c', script, 'blur', source, '-o', output)
    assert f'in 4 frames -> {output}' in text
    with Video(output) as video:
        details = [detail(face_of(frame.to_bgr(), 0.25)) for frame in video]
    assert max(details) < detail(face_of(small, 0.25)) / 3


def test_blur_skips_corrupt_files_and_writes_the_rest(tmp_path, capsys):
    directory, photo = tmp_path / 'in', np.fromfile(PORTRAIT, np.uint8)
    (directory / 'b').mkdir(parents=True)
    photo[:100].tofile(directory / 'a.jpg')
    (directory / 'b.mp4').write_text('no video')
    (directory / 'c.png').touch()
    (directory / 'notes.txt').write_text('names')
    photo.tofile(directory / 'b/a.jpg')
    output = directory / 'hidden'
    for _ in range(2):  # The second run must not read the first one's output.
        assert main(['blur', str(directory), '-o', str(output), '--json']) == 1
        printed = capsys.readouterr()
        report = json.loads(printed.out)
        for name in 'a.jpg', 'b.mp4', 'c.png':
            assert f'Skipped {directory / name}' in printed.err
        assert (len(report['files']), len(report['skipped'])) == (1, 3)
        written = [path for path in output.rglob('*') if path.is_file()]
        names = JOURNAL_NAME, MANIFEST_NAME, 'b/a.jpg'
    assert sorted(written) == [output / name for name in names]


@pytest.mark.parametrize(
    ('name', 'message'),
    [('a.jpg', 'never overwritten'), ('a.mp4', 'an image is written as')],
)
def test_blur_writes_nothing_for_an_invalid_output(
    tmp_path, capsys, name, message
):
    source, photo = tmp_path / 'a.jpg', np.fromfile(PORTRAIT, np.uint8)
    photo.tofile(source)
    assert message in run_failing_command(
        capsys, 'blur', source, '-o', tmp_path / name
    )
    assert list(tmp_path.iterdir()) == [source]
    assert source.read_bytes() == photo.tobytes()
