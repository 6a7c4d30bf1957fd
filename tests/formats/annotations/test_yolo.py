import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.yolo_rows import parse_row
from mmfacedet.formats.validation.dataset import validate_dataset
from tests.custom_datasets import (
    BOXES,
    get_boxes,
    get_issues,
    write_image,
    write_images,
    write_text,
    write_yolo,
)


@pytest.fixture
def root(tmp_path):
    for split in 'train', 'valid':
        write_yolo(tmp_path / split / 'images', tmp_path / split / 'labels')
    return tmp_path


def single(directory, text):
    write_image(directory / 'a.jpg')
    write_text(directory / 'a.txt', text)
    return validate_dataset(directory)


@pytest.mark.parametrize(
    'paths',
    [
        'train: ../train/images\nval: ../valid/images',
        'path: ../datasets/gone\ntrain: train\nval: [valid/images]',
        'train: E:\\sets\\x\\train\\images\nval: /content/x/valid/images/',
        'train: lists/train.txt\nval: lists/valid.txt',
    ],
)
def test_validate_dataset_resolves_common_yaml_variants(root, paths):
    for split in 'train', 'valid':
        names = [f'./{split}/images/{name}.jpg' for name in BOXES]
        write_text(root / f'lists/{split}.txt', '\n'.join(names))
    file = write_text(
        root / 'data.yaml', f'{paths}\nnames: {{0: no, 1: mask}}'
    )
    for actual in validate_dataset(root), validate_dataset(file):
        assert get_boxes(actual) == get_boxes(actual, 'val') == BOXES
        assert (actual.classes, actual.issues) == ({'no': 4, 'mask': 2}, [])


def test_validate_dataset_requires_only_train_entry(root):
    write_text(
        root / 'data.yaml', 'train: train\nval: valid\ntest: ../test/images'
    )
    assert get_issues(validate_dataset(root)) == [('unused', 'data.yaml', 3)]
    write_text(root / 'data.yaml', 'val: valid\ntrain: gone')
    assert get_issues(validate_dataset(root)) == [('syntax', 'data.yaml', 2)]
    write_text(root / 'data.yaml', 'train: train\nval: [valid')
    with pytest.raises(InputError, match='line 2: not YAML'):
        validate_dataset(root)


def test_validate_dataset_skips_split_without_label_files(root):
    write_images(root / 'test/images')
    actual = validate_dataset(root)
    assert list(actual.splits) == ['train', 'val']
    assert get_issues(actual) == [('unused', 'images', 0)]


def test_validate_dataset_pairs_names_in_any_case_and_reports_orphans(root):
    (root / 'train/images/a.jpg').rename(root / 'train/images/A.JPG')
    (root / 'train/images/b.jpg').unlink()
    write_text(root / 'train/labels/classes.txt', 'adult\nchild\n')
    actual = validate_dataset(root)
    assert get_boxes(actual) == {'A': BOXES['a'], 'c': []}
    assert get_issues(actual) == [('missing_image', 'b.txt', 0)]
    assert actual.classes == {'adult': 3, 'child': 2}


@given(
    st.lists(st.floats(0, 1), min_size=4, max_size=4),
    st.sampled_from([' ', '\t', '  ', ',', ', ', ';']),
    st.booleans(),
)
def test_parse_row_accepts_any_separator(box, separator, decimal_comma):
    fields = [f'{value!r}' for value in (3, *box)]
    if decimal_comma and ',' not in separator:
        fields = [field.replace('.', ',') for field in fields]
    assert parse_row(separator.join(fields)) == [3, *box]


def test_validate_dataset_reports_every_invalid_row(tmp_path):
    rows = [
        'class x y w h',
        '',
        '0 .5 .5 .1 .2',
        '0 .5 .5 .1',
        '.5 .5 .1 .1 0',
    ]
    rows += ['0 nan .5 .1 .1', '0 .5 .5 .1 .1 1 1 1', '0 100 50 20 20']
    actual = single(tmp_path, '\n'.join(rows))
    assert [
        (issue_type, line) for issue_type, _, line in get_issues(actual)
    ] == [
        *(('syntax', line) for line in (1, 4, 5, 6, 7)),
        ('pixels_not_fractions', 8),
    ]


@pytest.mark.parametrize(
    ('known', 'unknown'), [('.5 .4', '-1 -1'), ('.5 .4 2', '0 0 0')]
)
def test_validate_dataset_reads_landmarks_with_nan_for_unknown(
    known, unknown, tmp_path
):
    row = ' '.join(['0 .5 .5 .2 .4', *[known] * 4, unknown])
    actual = single(tmp_path, f'0 .1 .1 .1 .1\n{row}')
    record = actual.splits['train'][0].record
    assert record.boxes.round().tolist()[1] == [80, 30, 120, 70]
    np.testing.assert_allclose(
        record.landmarks,
        [[[np.nan] * 2] * 5, [[100, 40]] * 4 + [[np.nan] * 2]],
    )


def test_validate_dataset_converts_polygons_to_bounding_boxes(tmp_path):
    seven_corners = '0 .5 .5' + ' .6 .7' * 6
    actual = single(tmp_path, f'0 .1 .2 .3 .1 .2 .6\n{seven_corners}')
    assert get_boxes(actual) == {'a': [[20, 10, 60, 60], [100, 50, 120, 70]]}


def test_validate_dataset_scales_boxes_to_exif_rotated_size(tmp_path):
    write_image(tmp_path / 'a.jpg', orientation=6)
    write_text(tmp_path / 'a.txt', '0 .5 .5 1 1')
    assert get_boxes(validate_dataset(tmp_path)) == {'a': [[0, 0, 100, 200]]}


@pytest.mark.parametrize('with_yaml', [False, True])
@pytest.mark.parametrize(
    ('image_directory', 'label_directory'),
    [
        ('images/day 2', 'labels/day_2'),
        ('images/Day2', 'labels/day2'),
        ('images/day2', 'labels/old/day2'),
        ('images/day2', 'label/day2'),
    ],
)
def test_misnamed_label_directory_is_error_for_its_images(
    image_directory, label_directory, with_yaml, tmp_path
):
    write_yolo(tmp_path / 'images/day1', tmp_path / 'labels/day1')
    write_yolo(tmp_path / image_directory, tmp_path / label_directory)
    if with_yaml:
        write_text(tmp_path / 'data.yaml', 'train: images')
    report = validate_dataset(tmp_path)
    assert [(f.type, f.file, f.image) for f in report.issues] == [
        (
            'misplaced_labels',
            f'{tmp_path}/{label_directory}/{stem}.txt',
            f'{tmp_path}/{image_directory}/{stem}.jpg',
        )
        for stem in 'ab'
    ]
    assert sum(not entry.is_valid for entry in report.splits['train']) == 2


def test_background_directory_is_valid_beside_unused_labels(tmp_path):
    write_yolo(tmp_path / 'images/day1', tmp_path / 'labels/day1')
    write_image(tmp_path / 'images/backgrounds/a.jpg')
    assert validate_dataset(tmp_path).issues == []
    write_text(tmp_path / 'labels/day3/z.txt', '0 .5 .5 .1 .1')
    assert get_issues(validate_dataset(tmp_path)) == [('unused', 'day3', 0)]


def test_predictions_for_unlabelled_split_are_only_warnings(root):
    write_yolo(root / 'test/images', root / 'predictions')
    assert get_issues(validate_dataset(root)) == [
        ('unused', 'predictions', 0),
        ('unused', 'images', 0),
    ]
