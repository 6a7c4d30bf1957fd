import numpy as np
import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats import fddb
from tests.tiny_sets import FDDB_NAMES, write_fddb

FIRST, SECOND = FDDB_NAMES[:2]


@pytest.mark.parametrize('images', ['originalPics', '.'])
def test_readers_return_folds_and_image_sizes(tmp_path, images):
    faces = fddb.read_folds(write_fddb(tmp_path, images))
    assert list(faces) == FDDB_NAMES
    assert faces[FIRST].tolist() == [[30, 20, 1.570796, 120, 70]]
    assert fddb.read_image_sizes(tmp_path, [FIRST]) == {FIRST: (200, 120)}


@pytest.mark.parametrize(
    ('file', 'text', 'message'),
    [
        ('FDDB-fold-07-ellipseList.txt', None, 'is missing. Download'),
        ('FDDB-fold-07-ellipseList.txt', '', 'is empty'),
        ('FDDB-fold-01.txt', f'{FIRST}\n{SECOND}\n', 'name different images'),
    ],
)
def test_read_folds_rejects_incomplete_folds(tmp_path, file, text, message):
    path = write_fddb(tmp_path) / 'FDDB-folds' / file
    path.unlink()
    if text is not None:
        path.write_text(text)
    with pytest.raises(InputError, match=f'{file}.*{message}'):
        fddb.read_folds(tmp_path)


def test_read_image_sizes_rejects_missing_images(tmp_path):
    with pytest.raises(InputError, match=r'needs the images\. Download'):
        fddb.read_image_sizes(tmp_path, [FIRST])
    (write_fddb(tmp_path) / f'originalPics/{FIRST}.jpg').unlink()
    with pytest.raises(InputError, match=r'img_1\.jpg is missing'):
        fddb.read_image_sizes(tmp_path, [FIRST])


@pytest.fixture
def read(tmp_path):
    def parse(text):
        (tmp_path / 'found.txt').write_text(text)
        return fddb.read_detections(tmp_path / 'found.txt', FDDB_NAMES)

    return parse


def test_read_detections_infers_shape_from_column_count(read):
    actual = read(f'{SECOND}\n0\nC:\\pics\\{FIRST}.jpg\n1\n1 2 3 4 -7\n')
    assert actual[FIRST].boxes.tolist() == [[1, 2, 4, 6]]
    assert actual[FIRST].scores.tolist() == [-7]
    assert actual[SECOND].boxes.shape == (0, 4)
    actual = read(f'{FIRST}\n1\n1 2 -3 4 5 6\n')
    assert actual[FIRST].ellipses.tolist() == [[1, 2, -3, 4, 5]]
    assert actual[FIRST].scores.tolist() == [6]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('', 'is empty'),
        ('img_1\n0\n', 'line 1: the folds have no image img_1'),
        (f'{FIRST}\n0\n{FIRST}.jpg\n0\n', 'line 3: .* twice'),
        (f'{FIRST}\n2\n1 2 3 4 5 6\n1 -2 3 4 5 6\n', 'line 4: .* negative'),
        (f'{FIRST}\n1\n1 2 3 4 5\n{SECOND}\n1\n1 2 3 4 5 6\n', 'line 6'),
    ],
)
def test_read_detections_rejects_invalid_files(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_enclosing_boxes_bound_ellipses():
    ellipses = np.array([[3, 1, 0, 10, 20], [7, 1, np.pi / 4, 10, 20]])
    np.testing.assert_allclose(
        fddb.compute_enclosing_boxes(ellipses),
        [[7, 19, 13, 21], [5, 15, 15, 25]],
    )


def test_read_folds_matches_official_counts(real_data):
    faces = fddb.read_folds(real_data / 'annotations/fddb')
    assert (len(faces), sum(map(len, faces.values()))) == (2845, 5171)
