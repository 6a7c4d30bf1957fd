import pytest

from mmfacedet.datasets import FaceFolderDataset
from mmfacedet.errors import InputError
from mmfacedet.formats.validation.classes import select_face_classes
from mmfacedet.formats.validation.dataset import validate_dataset
from tests.custom_datasets import BOXES, get_boxes, write_text, write_yolo


@pytest.mark.parametrize(
    ('names', 'expected'),
    [
        ('face,person', 'face'),
        ('Person,HumanFace,license-plate', 'HumanFace'),
        ('head,FACES,hand,not_face', 'FACES'),
        ('face,face_mask,mask,body', 'face,face_mask,mask'),
        ('with_mask,incorrect,person', 'with_mask,incorrect'),
        ('happy,sad', 'happy,sad'),
        ('0,1', '0,1'),
        ('人脸', '人脸'),
        ('person', 'person'),
    ],
)
def test_select_face_classes_uses_names_by_default(names, expected):
    actual = select_face_classes(names.split(','), None)
    assert actual == (expected.split(','), [])


def test_validate_dataset_leaves_person_class_as_background(tmp_path):
    write_yolo(tmp_path, tmp_path)
    write_text(tmp_path / 'classes.txt', 'face\nperson')
    report = validate_dataset(tmp_path)
    assert get_boxes(report) == BOXES | {'a': BOXES['a'][:1]}
    assert 'Left as background: person (1)' in report.describe_classes()
    assert get_boxes(validate_dataset(tmp_path, ['face', 'person'])) == BOXES


def test_dataset_requires_classes_if_names_are_ambiguous(tmp_path):
    write_yolo(tmp_path, tmp_path)
    write_text(tmp_path / 'classes.txt', 'face\nchild')
    with pytest.raises(InputError, match=r'are faces: child.*--classes'):
        FaceFolderDataset(tmp_path, 'all', skip_faulty=True)
    assert len(FaceFolderDataset(tmp_path, 'all', classes='face')) == 3
