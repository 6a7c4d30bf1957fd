import shutil

import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.validation.dataset import validate_dataset
from tests.custom_datasets import (
    BOXES,
    get_boxes,
    get_issues,
    write_image,
    write_text,
    write_voc,
    write_yolo,
)


def test_validate_dataset_validates_and_sanitises_boxes(tmp_path):
    boxes = [
        [10, 10, 30, 30],
        [10, 10, 30, 30],
        [190, 10, 210, 30],
        [50, 50, 50, 60],
        [300, 10, 320, 30],
        [180, 80, 201, 101],
    ]
    faces = {'a': [('face', box) for box in boxes], 'b': [('face', boxes[0])]}
    write_voc(tmp_path, tmp_path, faces)
    actual = validate_dataset(tmp_path)
    assert get_issues(actual) == [
        ('box_outside', 'a.xml', 7),
        ('duplicate_box', 'a.xml', 4),
        ('overhang', 'a.xml', 5),
        ('empty_box', 'a.xml', 6),
    ]
    assert get_boxes(actual) == {
        'a': [boxes[0], [190, 10, 200, 30], [180, 80, 200, 100]],
        'b': [boxes[0]],
    }
    assert [entry.is_valid for entry in actual.splits['train']] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ('stored', 'orientation', 'issue_types'),
    [
        ((200, 100), 6, ['exif_rotation']),
        ((100, 200), 6, []),
        ((200, 100), 3, []),
        ((400, 200), None, ['wrong_size']),
    ],
)
def test_validate_dataset_compares_declared_and_actual_sizes(
    stored, orientation, issue_types, tmp_path
):
    write_voc(tmp_path, tmp_path)
    write_image(tmp_path / 'b.jpg', stored, orientation)
    assert get_issues(validate_dataset(tmp_path)) == [
        (k, 'b.xml', 2) for k in issue_types
    ]


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'webp'])
def test_validate_dataset_reports_truncation_and_accepts_trailing_bytes(
    suffix, tmp_path
):
    write_yolo(tmp_path, tmp_path)
    complete = write_image(tmp_path / f'd.{suffix}').read_bytes()
    (tmp_path / f'd.{suffix}').write_bytes(complete + b'a phone adds this')
    (tmp_path / f'e.{suffix}').write_bytes(complete[: len(complete) // 2])
    write_text(tmp_path / f'f.{suffix}', '<html>')
    assert get_issues(validate_dataset(tmp_path)) == [
        ('corrupt_image', f'{name}.{suffix}', 0) for name in 'ef'
    ]


def test_validate_dataset_finds_internal_corruption_only_with_decode(tmp_path):
    write_yolo(tmp_path, tmp_path)
    complete = write_image(tmp_path / 'd.png').read_bytes()
    (tmp_path / 'd.png').write_bytes(complete[:500] + complete[-500:])
    assert validate_dataset(tmp_path).issues == []
    actual = validate_dataset(tmp_path, decode=True)
    assert get_issues(actual) == [('corrupt_image', 'd.png', 0)]


def test_validate_dataset_finds_duplicate_images_by_content(tmp_path):
    train, val = tmp_path / 'train', tmp_path / 'val'
    write_yolo(train, train)
    write_yolo(val, val)
    shutil.copy(train / 'a.jpg', train / 'd.jpg')
    shutil.copy(train / 'a.jpg', val / 'b.jpg')
    actual = validate_dataset(tmp_path)
    assert get_issues(actual) == [
        ('duplicate_image', 'd.jpg', 0),
        ('train_val_overlap', 'b.txt', 0),
    ]
    assert actual.splits['val'][1].source == 'train/a.jpg'


def test_validate_dataset_merges_or_selects_classes(tmp_path):
    write_voc(tmp_path, tmp_path)
    assert 'Merged into "face": face (2), mask (1)' in (
        validate_dataset(tmp_path).describe_classes()
    )
    actual = validate_dataset(tmp_path, ['MASK'])
    assert get_boxes(actual) == {'a': BOXES['a'][1:], 'b': [], 'c': []}
    assert 'Left as background: face (2)' in actual.describe_classes()
    with pytest.raises(InputError, match='The classes are: face, mask'):
        validate_dataset(tmp_path, ['hat'])
