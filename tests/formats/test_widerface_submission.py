import shutil

import numpy as np
import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.widerface_submission import (
    read_submission,
    write_submission,
)
from mmfacedet.structures.detections import Detections
from tests.tiny_sets import make_detections

NAMES = ['A/a', 'A/twin', 'B/b', 'B/twin']
TEXT = 'a\n1\n1 2 3 4 0.5\n'


def put(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())


@pytest.mark.parametrize(
    'files',
    [
        {'A/a.txt': TEXT},
        {'A/a.txt': '/data/A/a.jpg\r\n1.0\r\n1.0 2.0 3e0 4.0 .5 \r\n\r\n'},
        {'A/a.jpg.txt': TEXT},
        {'run/val/A/a.txt': TEXT},
        {'a.txt': TEXT},
        {'A/a.txt': TEXT, 'README.txt': '?', '__MACOSX/A/._a.txt': '?'},
    ],
)
def test_read_submission_accepts_common_layouts(tmp_path, files):
    put(tmp_path, files)
    actual = read_submission(tmp_path, NAMES)
    assert list(actual) == ['A/a']
    assert np.c_[actual['A/a'].boxes, actual['A/a'].scores].tolist() == [
        [1, 2, 4, 6, 0.5]
    ]


@pytest.mark.parametrize(
    ('files', 'message'),
    [
        ({}, 'no file is named after an image'),
        ({'twin.txt': TEXT}, 'no file is named after an image'),
        ({'A/b.txt': TEXT}, 'has no image A/b'),
        ({'1/A/a.txt': TEXT, '2/A/a.txt': TEXT}, 'for the same image'),
        ({'A/a.txt': ''}, r'a\.txt: the file is empty'),
        ({'A/a.txt': TEXT + 'b\n0\n'}, 'line 4: a file takes only one'),
        ({'A/a.txt': 'a\n1\n1 2 3 4\n'}, "line 3: .* 'x y w h score'"),
        ({'A/a.txt': '1 2 3 4 0.5\n' * 2}, 'line 2: expected the number'),
    ],
)
def test_read_submission_rejects_invalid_files(tmp_path, files, message):
    put(tmp_path, files)
    with pytest.raises(InputError, match=message):
        read_submission(tmp_path, NAMES)


def test_write_submission_writes_exact_sorted_rows(tmp_path):
    table = np.random.default_rng(0).uniform(0, 999, (50, 5)).astype('f4')
    write_submission(tmp_path, {'A/a': Detections(table[:, :4], table[:, 4])})
    actual = read_submission(tmp_path, NAMES)['A/a']
    assert (
        np.c_[actual.boxes, actual.scores] == table[np.argsort(-table[:, 4])]
    ).all()
    assert (tmp_path / 'A/a.txt').read_text().startswith('a\n50\n')


def test_write_submission_replaces_only_its_own_files(tmp_path):
    write_submission(tmp_path, dict.fromkeys(NAMES, make_detections()))
    put(tmp_path, {'notes.txt': 'mine', 'A/plot.png': 'mine'})
    write_submission(tmp_path, {'A/a': make_detections([1, 2, 3, 4, 0.5])})
    left = {p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob('*.*')}
    assert left == {
        '.mmfacedet-submission',
        'A/a.txt',
        'A/plot.png',
        'notes.txt',
    }
    assert read_submission(tmp_path, NAMES)['A/a'].scores.tolist() == [0.5]


@pytest.mark.parametrize(
    'meddle',
    [
        lambda directory: put(directory, {'B/b.txt': TEXT}),
        lambda directory: put(directory, {'A/a.txt': TEXT}),
        lambda directory: shutil.copytree(
            directory / 'A', directory / 'backup/A'
        ),
    ],
    ids=['added', 'edited', 'copied'],
)
def test_write_submission_rejects_foreign_files(tmp_path, meddle):
    write_submission(tmp_path, {'A/a': make_detections()})
    meddle(tmp_path)
    before = {path: path.read_text() for path in tmp_path.rglob('*.txt')}
    with pytest.raises(InputError, match='not written by mmfacedet'):
        write_submission(tmp_path, {'B/b': make_detections()})
    assert {p: p.read_text() for p in tmp_path.rglob('*.txt')} == before
