import shutil

import numpy as np
import pytest

from mmfacedet.datasets import FaceFolderDataset
from mmfacedet.errors import InputError
from tests.custom_datasets import BOXES, FACES, write_text, write_yolo

TEN = {f'{number}': FACES['a'] for number in range(10)}


def read_names(root, split, **settings):
    dataset = FaceFolderDataset(root, split, **settings)
    return {record.name for record in dataset.records}


def test_dataset_returns_samples_with_landmarks(tmp_path):
    write_yolo(tmp_path, tmp_path)
    dataset = FaceFolderDataset(tmp_path, 'all', classes=1, landmarks=True)
    first, *others = map(dataset.get_data_info, range(3))
    assert first['img_path'] == str(tmp_path / 'a.jpg')
    (face,) = first['instances']
    assert face['bbox'] == pytest.approx(BOXES['a'][1])
    np.testing.assert_equal(first['gt_landmarks'], np.full((1, 5, 2), np.nan))
    assert [sample['instances'] for sample in others] == [[], []]


def test_seeded_val_split_is_independent_of_data_root(tmp_path):
    root = tmp_path / 'here'
    write_yolo(root, root, TEN)
    train, val = read_names(root, 'train'), read_names(root, 'val')
    assert (len(train), len(val), len(train | val)) == (8, 2, 10)
    assert (
        read_names(root, 'test') == read_names(root, 'val', classes=[1]) == val
    )
    assert read_names(root, 'val', seed=1) != val
    assert read_names(root.rename(tmp_path / 'there'), 'val') == val


def test_dataset_keeps_image_variants_in_one_split(tmp_path):
    faces = {f'{n}_jpg.rf.{v}': TEN[n] for n in TEN for v in 'xyz'}
    write_yolo(tmp_path, tmp_path, faces)
    val = read_names(tmp_path, 'val')
    assert (len(val), len({name[0] for name in val})) == (6, 2)


def test_train_split_excludes_val_and_test_images(tmp_path):
    for split in 'train', 'val', 'test':
        write_yolo(tmp_path / split, tmp_path / split)
    shutil.copy(tmp_path / 'val/b.jpg', tmp_path / 'train/b.jpg')
    shutil.copy(tmp_path / 'test/c.jpg', tmp_path / 'train/c.jpg')
    assert read_names(tmp_path, 'train') == {'train/a.jpg'}
    assert read_names(tmp_path, 'test') == {
        f'test/{name}.jpg' for name in 'abc'
    }


def test_dataset_splits_directory_listed_as_train_and_val(tmp_path):
    write_yolo(tmp_path / 'images', tmp_path / 'labels', TEN)
    write_text(tmp_path / 'data.yaml', 'train: images\nval: images')
    train, val = read_names(tmp_path, 'train'), read_names(tmp_path, 'val')
    assert (len(train), len(val), len(train | val)) == (8, 2, 10)


def test_dataset_raises_on_errors_unless_skip_faulty(tmp_path):
    write_yolo(tmp_path, tmp_path)
    write_text(tmp_path / 'b.txt', '\n0 20 20 10 10')
    with pytest.raises(InputError, match=r'b\.txt, line 2: the box is in pix'):
        read_names(tmp_path, 'all')
    assert read_names(tmp_path, 'all', skip_faulty=True) == {'a.jpg', 'c.jpg'}


def test_dataset_rejects_splitting_single_labelled_image(tmp_path):
    write_yolo(tmp_path, tmp_path, {'a': FACES['a']})
    with pytest.raises(InputError, match='no faces for val'):
        read_names(tmp_path, 'val')
