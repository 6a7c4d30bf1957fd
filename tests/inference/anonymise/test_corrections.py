import json
import re

import cv2
import numpy as np
import pytest

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise import FaceBlurrer
from mmfacedet.inference.anonymise.corrections import Corrections
from mmfacedet.inference.anonymise.frame_record import build_record
from mmfacedet.media.images import read_image
from mmfacedet.shipped import EXAMPLE_PHOTO
from mmfacedet.structures.detections import Detections
from tests.clips import (
    RedSquareDetector,
    count_red_pixels,
    read_frames,
    write_clip,
)
from tests.commands import run_command, run_failing_command
from tests.face_pairs import get_visibility, make_pair


def make_blurrer(**options):
    return FaceBlurrer(RedSquareDetector(), method='fill', size=96, **options)


def write_faces(source, *faces, frame_count=1, width=96):
    entry = dict(file=str(source), width=width, height=64, faces=faces)
    entries = [dict(entry, frame=i, time=i / 25) for i in range(frame_count)]
    path = source.with_name('faces.json')
    path.write_text(json.dumps(dict(format=1, images=entries)))
    return path


@pytest.fixture
def photo(tmp_path):
    cv2.imwrite(str(tmp_path / 'a.png'), make_pair())
    return tmp_path / 'a.png'


@pytest.fixture
def clip(tmp_path):
    images = [make_pair(8 + 2 * index) for index in range(20)]
    return write_clip(tmp_path / 'a.mp4', images)


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        ({}, [False, False]),
        (dict(keep=[(10, 10)]), [True, False]),
        (dict(keep=[(0.8, 0.75)]), [False, True]),
        (dict(keep_regions=[(0, 0, 80, 64)]), [True, False]),
        (dict(keep=[(10, 10)], hide_regions=[(0, 0, 1, 0.5)]), [False, False]),
    ],
)
def test_call_applies_corrections(options, expected):
    assert get_visibility(make_blurrer(**options)(make_pair())) == expected


def test_keep_leaves_the_whole_track_visible(clip):
    output = clip.with_stem('out')
    make_blurrer(keep=[(46, 16, 0.6)]).file(clip, output)
    actual = [get_visibility(frame.to_bgr()) for frame in read_frames(output)]
    assert actual == [[True, False]] * 20


def test_keep_does_not_uncover_an_overlapping_face(photo):
    boxes = [8, 8, 24, 24], [16, 8, 32, 24]
    faces = write_faces(photo, *(dict(box=box) for box in boxes))
    image = make_blurrer(faces=faces, keep=[(17, 16)], margin=0)(photo)
    assert not image[8:24, 16:32].any()
    assert count_red_pixels(image[8:24, 8:10]) == 32


def test_mark_kept_faces_keeps_a_duplicate_but_not_a_crossing_track():
    records = []
    for time, x in enumerate([60, 11, 60]):
        boxes = np.array([10, 10, 30, 30]) + np.c_[[0, 1, x - 10]] * [
            1,
            0,
            1,
            0,
        ]
        faces = Detections(boxes, np.ones(3), track_ids=np.arange(3))
        records.append(build_record((64, 96), time, faces, 3))
    Corrections(keep=[(19, 20, 1)]).mark_kept_faces(records)
    assert [r.is_kept.tolist() for r in records] == [[True, True, False]] * 3


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(keep=[(46, 16)]), 'no face is at this point'),
        (dict(keep=[(10, 10, 5)]), 'the source ends at 0.8 s'),
        (dict(keep=[(10, 10)], carry=0), 'has no track'),
        (dict(keep=(10, 10)), '2 or 3 numbers'),
        (dict(hide_regions=[(0, 0, 97, 10)]), 'exceeds the image of 96 x 64'),
        (dict(keep_regions=[(9, 9, 5, 20)]), 'top left and then'),
    ],
)
def test_file_writes_nothing_if_a_correction_does_not_fit(
    clip, options, message
):
    with pytest.raises(InputError, match=re.escape(message)):
        make_blurrer(**options).file(clip, clip.with_stem('out'))
    assert list(clip.parent.iterdir()) == [clip]


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(frame_count=19), 'lists 19 frames, but the source has more'),
        (dict(frame_count=21), 'lists 21 frames, but the source has 20'),
        (dict(frame_count=20, width=48), 'the faces file is for 48 x 64'),
        (dict(frame_count=0), 'has no entry in'),
    ],
)
def test_blur_writes_nothing_if_the_faces_file_does_not_fit(
    clip, capsys, options, message
):
    faces = write_faces(clip, **options)
    assert message in run_failing_command(
        capsys, 'blur', clip, '-o', clip.with_stem('out'), '--faces', faces
    )
    assert sorted(clip.parent.iterdir()) == [clip, faces]


def test_blur_redacts_only_the_listed_faces_and_regions(photo):
    faces = write_faces(
        photo, dict(box=[8, 8, 24, 24], keep=True), dict(box=[40, 8, 50, 18])
    )
    options = '--method fill --shape box --margin 0 --hide-region 0,60,9,64'
    output = photo.with_stem('out')
    run_command(
        'blur', photo, '-o', output, '--faces', faces, *options.split()
    )
    expected = make_pair()
    expected[8:18, 40:50] = expected[60:, :9] = 0
    assert (read_image(output) == expected).all()


@pytest.mark.slow
def test_blur_reads_the_faces_file_of_detect(tmp_path):
    overlay = tmp_path / 'red.png'
    cv2.imwrite(str(overlay), np.full((32, 32, 3), (0, 0, 255), np.uint8))
    run_command('detect', EXAMPLE_PHOTO, '-o', tmp_path, '--save', 'json')
    faces, output = tmp_path / 'faces.json', tmp_path / 'out.jpg'
    [entry] = json.loads(faces.read_text())['images']
    x1, y1, x2, y2 = entry['faces'][0]['box']
    report = run_command(
        *('blur', EXAMPLE_PHOTO, '-o', output, '--faces', faces),
        *('--keep', f'{(x1 + x2) / 2},{(y1 + y2) / 2}'),
        *('--method', 'image', '--image', overlay),
    )
    assert report['faces'] == len(entry['faces']) - 1
    boxes = np.array([face['box'] for face in entry['faces']])
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(int).T
    kept_pixel, *other_pixels = read_image(output)[y, x, None, None]
    assert count_red_pixels(kept_pixel) == 0
    assert count_red_pixels(np.vstack(other_pixels)) == len(boxes) - 1


def test_files_skips_only_the_source_that_is_not_listed(photo, clip):
    blurrer = make_blurrer(faces=write_faces(photo, dict(box=[8, 8, 24, 24])))
    listed, unlisted = blurrer.files([photo, clip], photo.parent / 'out')
    assert get_visibility(read_image(listed.output)) == [False, True]
    assert 'has no entry' in unlisted.error
    assert not unlisted.output.exists()


def test_files_rejects_keep_points_for_several_sources(photo, clip):
    with pytest.raises(InputError, match='needs one source, not 2'):
        make_blurrer(keep=[(10, 10)]).files(
            [photo, clip], photo.parent / 'out'
        )
