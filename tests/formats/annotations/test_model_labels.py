import json

import numpy as np
import pytest

from mmfacedet.datasets import FaceFolderDataset
from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.detection import is_custom_dataset
from mmfacedet.formats.annotations.model_labels import (
    get_image_root,
    read_model_labels,
)
from mmfacedet.formats.validation.dataset import validate_dataset
from tests.commands import run_command
from tests.custom_datasets import (
    get_boxes,
    get_issues,
    write_images,
    write_text,
)

POINTS = [[30, 20], [50, 20], [40, 30], [32, 45], [48, 45]]
ROWS = [
    dict(
        path='a.jpg',
        boxes=[[20, 10, 60, 60], [100, 20, 150, 80]],
        landmarks=[POINTS, None],
        ignored_boxes=[[1, 2, 9, 12]],
    ),
    dict(path='b.jpg', boxes=[[10, 10, 30, 35]], held_out=True),
    dict(path='c.jpg', boxes=[], landmarks=[], ignored_boxes=[]),
]


def write_rows(directory, rows=ROWS, start='', line_end='\n'):
    text = start + ''.join(json.dumps(row) + line_end for row in rows)
    return write_text(directory / 'labels.jsonl', text)


@pytest.mark.parametrize(
    ('start', 'line_end'), [('', '\n'), ('\ufeff\r\n', '\r\n \r\n')]
)
def test_read_model_labels_returns_boxes_and_landmarks(
    start, line_end, tmp_path
):
    file = write_rows(tmp_path, ROWS, start, line_end)
    first, second, negative = read_model_labels(file)
    assert first.name == 'a.jpg'
    assert first.boxes.tolist() == [*ROWS[0]['boxes'], [1, 2, 9, 12]]
    assert first.ignored.tolist() == [False, False, True]
    assert first.landmarks[0].tolist() == POINTS
    assert np.isnan(first.landmarks[1:]).all()
    assert np.isnan(second.landmarks).all()
    assert negative.boxes.shape == (0, 4)
    assert negative.landmarks.shape == (0, 5, 2)


def test_read_model_labels_selects_split_by_held_out(tmp_path):
    write_rows(tmp_path)
    train, val = (read_model_labels(tmp_path, s) for s in ('train', 'val'))
    assert [record.name for record in train] == ['a.jpg', 'c.jpg']
    assert [record.name for record in val] == ['b.jpg']


@pytest.mark.parametrize(
    ('row', 'expected'),
    [
        ('{"path": "b.jpg", "boxes": [[1, 2', 'not JSON'),
        ('[1]', 'expected a JSON object'),
        ('{"boxes": []}', 'path must be'),
        ('{"path": "b.jpg"}', 'boxes must be'),
        ('{"path": "b.jpg", "boxes": [1, 2, 3, 4]}', 'boxes must be'),
        ('{"path": "b.jpg", "boxes": [[1, 2, 3, NaN]]}', 'boxes must be'),
        ('{"path": "b", "boxes": [], "ignored_boxes": [[1]]}', 'ignored_b'),
        ('{"path": "b.jpg", "boxes": [], "landmarks": [null]}', 'landmarks'),
        ('{"path": "b.jpg", "boxes": [], "held_out": "false"}', 'held_out'),
    ],
)
def test_read_model_labels_names_line_of_invalid_row(row, expected, tmp_path):
    file = write_text(
        tmp_path / 'labels.jsonl', f'{json.dumps(ROWS[0])}\n\n{row}'
    )
    with pytest.raises(InputError, match=f'labels.jsonl, line 3: {expected}'):
        read_model_labels(file)
    write_images(tmp_path)
    assert get_issues(validate_dataset(tmp_path)) == [
        ('syntax', 'labels.jsonl', 3)
    ]


def test_data_check_counts_model_labels_by_split(tmp_path):
    write_images(tmp_path)
    file = write_rows(tmp_path)
    for path in tmp_path, file:
        report = run_command('data', 'check', path)
        assert (report['format'], report['faults']) == ('model_labels', [])
        assert report['splits'] == {
            'train': dict(images=2, faces=3, backgrounds=1),
            'val': dict(images=1, faces=1, backgrounds=0),
        }


def test_dataset_finds_images_at_image_root_and_keeps_negatives(tmp_path):
    write_images(tmp_path / 'project/photos')
    labels = tmp_path / 'project/labels'
    write_rows(labels)
    write_text(labels / 'labels.meta.json', '{"image_root": "../photos"}')
    link = tmp_path / 'link'
    link.symlink_to(labels)
    assert is_custom_dataset(link)
    assert get_image_root(link) == tmp_path / 'project/photos'
    assert get_boxes(validate_dataset(link), 'val') == {
        'b': [[10, 10, 30, 35]]
    }
    dataset = FaceFolderDataset(link, landmarks=True)
    instances = [dataset[i]['instances'] for i in range(len(dataset))]
    flags = [[face['ignore_flag'] for face in faces] for faces in instances]
    assert flags == [[0, 0, 1], []]


def test_validate_dataset_rejects_newer_format_version(tmp_path):
    write_rows(tmp_path)
    write_text(tmp_path / 'labels.meta.json', '{"format": 2}')
    with pytest.raises(InputError, match=r'meta\.json: format is 2'):
        validate_dataset(tmp_path)
