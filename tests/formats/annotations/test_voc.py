import pytest

from mmfacedet.formats.validation.dataset import validate_dataset
from tests.custom_datasets import (
    BOXES,
    edit_file,
    get_boxes,
    get_issues,
    write_images,
    write_text,
    write_voc,
)


@pytest.fixture
def xml(tmp_path):
    write_voc(tmp_path / 'JPEGImages', tmp_path / 'Annotations')
    return tmp_path / 'Annotations'


def test_validate_dataset_takes_splits_from_image_sets(xml, tmp_path):
    lists = {'train': 'a\nc\n', 'val': 'b', 'trainval': 'a\nb\nc', 'test': ''}
    for name, text in lists.items():
        write_text(tmp_path / f'ImageSets/Main/{name}.txt', text)
    actual = validate_dataset(tmp_path)
    assert get_boxes(actual) == {'a': BOXES['a'], 'c': []}
    assert (get_boxes(actual, 'val'), actual.issues) == ({'b': BOXES['b']}, [])

    write_text(tmp_path / 'ImageSets/Main/val.txt', '\nd')
    assert get_issues(validate_dataset(tmp_path)) == [
        ('missing_image', 'val.txt', 2),
        ('unused', 'b.xml', 0),
    ]


def test_validate_dataset_tolerates_quirks_of_annotation_tools(xml, tmp_path):
    edit_file(xml / 'a.xml', 'a.jpg', 'before renaming.jpg')
    edit_file(xml / 'a.xml', '<width>200', '<width>0')
    edit_file(
        xml / 'a.xml', 'mask</name>', 'mask</name><difficult>1</difficult>'
    )
    edit_file(xml / 'b.xml', '<xmin>10', '<xmin>30.0')
    edit_file(xml / 'b.xml', '<xmax>30', '<xmax>10')
    (xml / 'b.xml').rename(xml / 'other.xml')
    actual = validate_dataset(tmp_path)
    assert (get_boxes(actual), actual.issues) == (BOXES, [])
    assert actual.splits['train'][0].record.ignored.tolist() == [False, True]


def test_validate_dataset_marks_image_of_invalid_xml_as_invalid(xml, tmp_path):
    edit_file(xml / 'a.xml', '<xmax>150</xmax>', '')
    edit_file(xml / 'b.xml', '</object>', '')
    actual = validate_dataset(tmp_path)
    assert get_issues(actual) == [
        ('syntax', 'a.xml', 4),
        ('syntax', 'b.xml', 4),
    ]
    assert [e.is_valid for e in actual.splits['train']] == [False, False, True]


VIDEO_BOXES = {'v1': [10, 10, 30, 30], 'v2': [50, 20, 90, 70]}


def write_videos(root, images='JPEGImages/{}', annotations='Annotations/{}'):
    """Write frame 1 of each video."""
    for video, box in VIDEO_BOXES.items():
        directories = (root / x.format(video) for x in (images, annotations))
        write_voc(*directories, {'1': [('face', box)]})


def assert_one_video_in_each_split(root):
    report = validate_dataset(root)
    assert report.issues == []
    for split, video in ('train', 'v1'), ('val', 'v2'):
        (entry,) = report.splits[split]
        assert video in entry.record.name.split('/')
        assert entry.record.boxes.tolist() == [VIDEO_BOXES[video]]


@pytest.mark.parametrize(
    'entry', ['{}/1', '{}\\1', './{}/1.jpg', '/old/JPEGImages/{}/1.jpg']
)
def test_image_set_entries_resolve_by_directory(entry, tmp_path):
    write_videos(tmp_path)
    write_text(tmp_path / 'ImageSets/Main/train.txt', entry.format('v1'))
    write_text(tmp_path / 'ImageSets/Main/val.txt', entry.format('v2'))
    write_text(tmp_path / 'ImageSets/Layout/train.txt', entry.format('v2'))
    assert_one_video_in_each_split(tmp_path)


def test_each_image_sets_directory_describes_its_own_images(tmp_path):
    write_videos(tmp_path, '{}/JPEGImages', '{}/Annotations')
    write_text(tmp_path / 'v1/ImageSets/Main/train.txt', '1')
    write_text(tmp_path / 'v2/ImageSets/Main/val.txt', '1')
    assert_one_video_in_each_split(tmp_path)


def test_ambiguous_or_missing_image_set_entry_is_error(tmp_path):
    write_videos(tmp_path)
    write_text(tmp_path / 'ImageSets/Main/train.txt', 'v1/1\nv2/1\n1\nv3/1')
    report = validate_dataset(tmp_path)
    assert get_issues(report) == [
        ('ambiguous_image', 'train.txt', 3),
        ('missing_image', 'train.txt', 4),
    ]
    assert len(report.splits['train']) == 2


def test_xml_file_matching_two_images_needs_its_folder_element(tmp_path):
    write_videos(tmp_path, annotations='Annotations/labels_{}')
    assert {
        issue_type
        for issue_type, _, _ in get_issues(validate_dataset(tmp_path))
    } >= {'ambiguous_image'}
    for video, split in ('v1', 'train'), ('v2', 'val'):
        file = tmp_path / f'Annotations/labels_{video}/1.xml'
        edit_file(file, '<filename>', f'<folder>{video}</folder><filename>')
        write_text(tmp_path / f'ImageSets/{split}.txt', f'{video}/1')
    assert_one_video_in_each_split(tmp_path)


def test_xml_file_prefers_source_image_to_visualisation(xml, tmp_path):
    write_images(tmp_path / 'AnnotationsVisualization')
    report = validate_dataset(tmp_path)
    names = [entry.record.name for entry in report.splits['train']]
    assert names == [f'JPEGImages/{stem}.jpg' for stem in 'abc']
