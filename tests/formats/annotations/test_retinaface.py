import numpy as np
import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.retinaface import read_labels
from tests.custom_datasets import write_text

POINTS = '11 21 0.0 12 22 1.0 13 23 0.0 14 24 0.0 -1.0 -1.0 -1.0'


def read(directory, text):
    return read_labels(write_text(directory / 'label.txt', text))


@pytest.mark.parametrize(
    'text',
    [
        f'# 0--A\\a b.jpg\n10 20 30 40 {POINTS} 0.8\n#none.jpg\n',
        f'# 0--A/a b.jpg 640 480\n10 20 40 60 {POINTS}\n# none.jpg 64 48',
    ],
    ids=['retinaface', 'scrfd'],
)
def test_read_labels_returns_xyxy_and_landmarks_for_both_dialects(
    text, tmp_path
):
    first, second = read(tmp_path, text)
    assert (first.name, second.name) == ('0--A/a b.jpg', 'none.jpg')
    assert first.boxes.tolist() == [[10, 20, 40, 60]]
    np.testing.assert_equal(
        first.landmarks[0],
        [[11, 21], [12, 22], [13, 23], [14, 24], [np.nan] * 2],
    )
    assert second.landmarks.shape == (0, 5, 2)


def test_read_labels_marks_ignored_faces(tmp_path):
    (record,) = read(tmp_path, '# a.jpg 9 9\n1 1 5 5 0\n1 1 5 5 1\n1 1 1 5 0')
    assert record.ignored.tolist() == [False, True, True]
    assert np.isnan(record.landmarks).all()


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('\n', 'the file is empty'),
        ('1 2 3 4', "line 1: expected '# name'"),
        ('# a.jpg\n1 2 3 4\n\n1 2 3', 'line 4: .*same count'),
        ('# a.jpg\n1 2 x 4', 'line 2: .*finite'),
        ('# a.jpg\n# a.jpg', 'line 2: a.jpg is listed twice'),
        ('# a.jpg 9 9\n# b.jpg', 'line 2: every image'),
    ],
)
def test_read_labels_reports_line_of_syntax_error(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
