import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.detection import is_custom_dataset
from mmfacedet.formats.validation.dataset import validate_dataset
from tests.custom_datasets import (
    BOXES,
    get_boxes,
    get_issues,
    write_coco,
    write_images,
    write_retinaface,
    write_text,
    write_voc,
    write_yolo,
)

WRITERS = {
    'yolo': write_yolo,
    'coco': write_coco,
    'voc': write_voc,
    'retinaface': write_retinaface,
    'scrfd': lambda *paths: write_retinaface(*paths, scrfd=True),
}
# The format, and where a split's images and annotations lie.
LAYOUTS = [
    ('yolo', 'images/{}', 'labels/{}'),
    ('yolo', '{}/Images', '{}/Labels'),
    ('yolo', 'set/{}', 'set/{}'),
    ('coco', '{}', '{}/_annotations.coco.json'),
    ('coco', '{}2017', 'annotations/instances_{}2017.json'),
    ('coco', 'images/{}', '{}.json'),
    ('coco', '{}/data', '{}/labels.json'),
    ('voc', '{}', '{}'),
    ('voc', 'images/{}', 'annotations/{}'),
    ('retinaface', '{}/images', '{}/label.txt'),
    ('scrfd', '{}/images', '{}/labelv2.txt'),
]


@pytest.mark.parametrize(('format', 'images', 'labels'), LAYOUTS)
@pytest.mark.parametrize('windows', [False, True])
def test_validate_dataset_returns_same_boxes_for_every_layout(
    format, images, labels, windows, tmp_path
):
    root = tmp_path / 'test [1]'  # Neither a split's name nor a pattern.
    for split in 'train', 'valid':
        WRITERS[format](
            root / images.format(split), root / labels.format(split)
        )
    for file in root.rglob('*.*') if windows else ():
        if file.suffix != '.jpg':
            text = file.read_text().replace('\n', '\r\n')
            write_text(file, f'\ufeff{text}\r\n\r\n')
    actual = validate_dataset(root)
    assert (actual.format, actual.issues) == (format, [])
    assert get_boxes(actual, 'train') == get_boxes(actual, 'val') == BOXES
    assert all('valid' in entry.record.name for entry in actual.splits['val'])


def test_validate_dataset_accepts_single_annotation_file(tmp_path):
    file = write_coco(tmp_path / 'images', tmp_path / 'annotations/faces.json')
    assert get_boxes(validate_dataset(file)) == BOXES


def test_validate_dataset_reports_and_can_select_second_format(tmp_path):
    write_yolo(tmp_path / 'images', tmp_path / 'labels')
    write_voc(tmp_path / 'images', tmp_path / 'xml')
    (fault,) = validate_dataset(tmp_path).issues
    assert 'read as yolo, but it also holds voc' in fault.message
    assert validate_dataset(tmp_path, format='voc').format == 'voc'
    with pytest.raises(InputError, match='found no coco annotations'):
        validate_dataset(tmp_path, format='coco')


def test_validate_dataset_skips_unrelated_files(tmp_path):
    write_yolo(tmp_path, tmp_path)
    write_text(tmp_path / 'README.txt', '# Faces > 2024\n1 set of 3 images')
    write_text(tmp_path / 'args.yaml', 'val: true\ntrain:\n  epochs: 3')
    write_text(tmp_path / 'notes.json', '{"categories": []}')
    for name in (
        '._a.jpg',
        '__MACOSX/a.jpg',
        'run/x.png',
        'run/last_checkpoint',
    ):
        write_text(tmp_path / name, 'x')
    (tmp_path / 'loop').symlink_to(tmp_path)
    actual = validate_dataset(tmp_path)
    assert (get_boxes(actual), get_issues(actual)) == (BOXES, [])


def test_validate_dataset_rejects_paths_without_annotations(tmp_path):
    with pytest.raises(InputError, match='no such file or directory'):
        validate_dataset(tmp_path / 'nowhere')
    write_images(tmp_path)
    with pytest.raises(InputError, match='found no annotations'):
        validate_dataset(tmp_path)
    with pytest.raises(InputError, match="Give the data set's directory"):
        validate_dataset(write_text(tmp_path / 'x.txt', '0 0.5 0.5 0.1 0.1'))


def test_is_own_data_is_false_for_partial_widerface(tmp_path):
    root = tmp_path / 'wider'
    write_retinaface(root / 'WIDER_train/images', root / 'gt/train/label.txt')
    assert not is_custom_dataset(root)
    with pytest.raises(InputError, match=r'Download wider_face_split\.zip'):
        validate_dataset(root)
    assert get_boxes(validate_dataset(root / 'gt/train/label.txt')) == BOXES
    write_text(root / 'wider_face_split/readme.txt', '')
    with pytest.raises(InputError, match='WIDER FACE lies in'):
        validate_dataset(tmp_path)
