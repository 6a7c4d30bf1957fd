import json

import numpy as np
import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.validation.dataset import validate_dataset
from tests.custom_datasets import (
    BOXES,
    build_coco_content,
    get_boxes,
    get_issues,
    write_coco,
    write_text,
)


def read(directory, content):
    return validate_dataset(
        write_coco(directory, directory / 'faces.json', content)
    )


def test_validate_dataset_reads_crowds_keypoints_and_string_ids(tmp_path):
    content = build_coco_content()
    content['annotations'][0].update(
        image_id='0', keypoints=[30, 20, 2] * 4 + [0, 0, 0]
    )
    content['annotations'][1]['iscrowd'] = 1
    record = read(tmp_path, content).splits['train'][0].record
    assert record.ignored.tolist() == [False, True]
    assert record.landmarks[0, :4].tolist() == [[30, 20]] * 4
    assert np.isnan(record.landmarks).sum() == 12


def test_validate_dataset_resolves_foreign_absolute_paths(tmp_path):
    content = build_coco_content()
    for image in content['images']:
        image['file_name'] = 'C:\\photos\\' + image['file_name']
    actual = read(tmp_path, content)
    assert (get_boxes(actual), actual.issues) == (BOXES, [])


def test_validate_dataset_reports_line_of_each_invalid_entry(tmp_path):
    content = build_coco_content()
    content['annotations'][0]['image_id'] = 7
    content['annotations'][1]['bbox'] = [0.1, 0.2, 0.3, 0.4]
    content['annotations'][2]['bbox'] = [1, 2, None, 4]
    content['images'][2]['file_name'] = 'gone.jpg'
    assert get_issues(read(tmp_path, content)) == [
        ('missing_image', 'faces.json', 4),
        ('syntax', 'faces.json', 9),
        ('fractions_not_pixels', 'faces.json', 10),
        ('syntax', 'faces.json', 11),
    ]


def test_validate_dataset_skips_unsplit_file_beside_split_files(tmp_path):
    for name in 'train', 'all':
        write_coco(tmp_path / 'images', tmp_path / f'{name}.json')
    actual = validate_dataset(tmp_path)
    assert len(actual.splits['train']) == 3
    assert get_issues(actual) == [('unused', 'all.json', 0)]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('{"images": [\n{"id": 1,', 'line 2: not JSON'),
        ('[{"bbox": [1, 2, 3, 4]}]', "not COCO's layout"),
        ('{"images": 3}', "not COCO's layout"),
    ],
)
def test_validate_dataset_rejects_non_coco_json(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        validate_dataset(write_text(tmp_path / 'x.json', text))


@pytest.mark.parametrize('classes', [None, ['mask']])
def test_issue_in_minified_json_names_image_and_annotation(classes, tmp_path):
    content = build_coco_content()
    content['annotations'][1].update(id=17, bbox=[190, 10, 20, 20])
    content['annotations'][2]['bbox'] = [1, 2, None, 4]
    file = write_coco(tmp_path, tmp_path / 'faces.json')
    write_text(file, json.dumps(content))
    error, warning = map(str, validate_dataset(tmp_path, classes).issues)
    assert error.startswith(f'{file}: b.jpg, annotations[2]: an annotation')
    assert warning.startswith(f'{file}: a.jpg, annotation id 17: the box (190')
