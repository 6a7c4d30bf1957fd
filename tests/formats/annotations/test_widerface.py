import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.widerface import read_annotations

FILLER = '0 0 0 0 0 0 0 0 0 0 \n'
FACE = '10 20 30 40 2 0 0 0 1 0 \n'
CLEAN = (
    f'0--A/crowd.jpg\n3\n{FACE}5 6 0 8 0 0 0 0 0 0 \n1 2 3 4 0 0 0 1 0 0 \n'
    f'0--A/zero.jpg\n0\n{FILLER}'
    f'0--A/one.jpg\n1\n{FILLER}'
    '1--B/no filler.jpg\n0\n'
    f'1--B/last.jpg\n1\n{FACE}'
)


@pytest.fixture
def read(tmp_path):
    def parse(text):
        path = tmp_path / 'gt.txt'
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [
            (name, boxes.tolist(), ignored.tolist())
            for name, boxes, ignored, _ in read_annotations(path)
        ]

    return parse


@pytest.mark.parametrize(
    'text',
    [
        CLEAN,
        '\ufeff' + CLEAN,
        CLEAN.replace('\n', '\r\n'),
        CLEAN.replace('\n', '\n \n'),
        CLEAN.replace(' 0', '\t0'),
        CLEAN.replace('/', '\\'),
        CLEAN.rstrip(),
    ],
    ids=['clean', 'bom', 'crlf', 'blank', 'tabs', 'backslash', 'no-newline'],
)
def test_read_annotations_returns_same_records_for_text_variants(read, text):
    assert read(text) == [
        (
            '0--A/crowd.jpg',
            [[10, 20, 40, 60], [5, 6, 5, 14], [1, 2, 4, 6]],
            [False, True, True],
        ),
        ('0--A/zero.jpg', [], []),
        ('0--A/one.jpg', [], []),
        ('1--B/no filler.jpg', [], []),
        ('1--B/last.jpg', [[10, 20, 40, 60]], [False]),
    ]


def test_read_annotations_returns_no_boxes_for_image_list(read):
    assert read('e/a.jpg\ne\\b.JPG\n') == [
        ('e/a.jpg', [], []),
        ('e/b.JPG', [], []),
    ]


def test_read_annotations_accepts_rows_without_attributes(read):
    assert read('a.jpg\n1\n1 2 3.5 4\n') == [
        ('a.jpg', [[1, 2, 4.5, 6]], [False])
    ]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('', 'is empty'),
        (CLEAN.encode('utf-16'), 'not UTF-8'),
        (f'a.jpg\n2\n{FACE}', 'line 2: the count is 2, but the file ends'),
        (f'a.jpg\n1\n{FACE}b.jpg\n', 'line 4: the file ends'),
        (f'a.jpg\n1\n{FACE}b.jpg\n1\n1 2 3 4', 'line 6: row 1 of 1'),
        (f'a.jpg\n2\n{FACE}1 2 3 4', 'line 4: row 2 of 2'),
        (f'a.jpg\n2\n{FACE}b.jpg\n0\n', "line 4: row 2 of 2 .* 'b.jpg'"),
        (f'a.jpg\n1\n{FACE}\n{FACE}', 'line 5: a.jpg has more rows'),
        (f'a.jpg\n0\n{FACE}', 'line 3: a.jpg has more rows'),
        (f'a.jpg\n{FACE}', 'line 2: expected the number of faces'),
        ('a.jpg\n-1\n', "line 2: .* found '-1'"),
        ('a.jpg\n1.5\n', "line 2: .* found '1.5'"),
        ('a.jpg\n1\n1 2 x 4\n', "line 3: .* found '1 2 x 4'"),
        ('\na.jpg\n1\n1 2 nan 4\n', "line 4: .* found '1 2 nan 4'"),
        ('a.jpg\n0\na.jpg\n0\n', 'line 3: a.jpg is listed twice'),
        ('a.jpg\na.jpg\n', 'line 2: a.jpg is listed twice'),
    ],
)
def test_read_annotations_reports_file_and_line_of_error(read, text, message):
    with pytest.raises(InputError, match=f'gt.txt.*{message}'):
        read(text)


def test_read_annotations_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match=r'gone\.txt: No such file'):
        read_annotations(tmp_path / 'gone.txt')


@pytest.mark.parametrize(
    ('name', 'images', 'boxes', 'faceless'),
    [
        ('train_complete_bbx_gt', 12880, 159420, 4),
        ('val_bbx_gt', 3226, 39704, 4),
        ('test_filelist', 16097, 0, 16097),
    ],
)
def test_read_annotations_matches_official_counts(
    real_data, name, images, boxes, faceless
):
    split = real_data / 'annotations/widerface/wider_face_split'
    records = read_annotations(split / f'wider_face_{name}.txt')
    counts = [len(record.boxes) for record in records]
    assert len(records) == images
    assert sum(counts) == boxes
    assert counts.count(0) == faceless
