from pathlib import Path

import pytest

from mmfacedet.datasets.fddb import FDDBDataset
from mmfacedet.errors import InputError
from tests.tiny_sets import FDDB_NAMES, write_fddb


@pytest.mark.slow
@pytest.mark.parametrize('images', ['originalPics', '.'])
def test_dataset_loads_samples_from_relative_root(
    tmp_path, monkeypatch, images
):
    root = write_fddb(tmp_path / 'fddb', images)
    monkeypatch.chdir(tmp_path)
    dataset = FDDBDataset(data_root='fddb', pipeline=[], test_mode=True)
    info = dataset.get_data_info(9)
    assert len(dataset) == 10
    assert Path(info['img_path']) == root / images / f'{FDDB_NAMES[9]}.jpg'
    assert info['instances'][0]['bbox'] == pytest.approx([100, 40, 140, 100])


def test_dataset_names_download_for_missing_image(tmp_path):
    (write_fddb(tmp_path) / f'originalPics/{FDDB_NAMES[3]}.jpg').unlink()
    with pytest.raises(InputError, match=r'img_4\.jpg.*originalPics\.tar'):
        FDDBDataset(data_root=tmp_path, pipeline=[], test_mode=True)


@pytest.mark.parametrize('test_mode', [False, True])
def test_dataset_selects_held_out_folds_by_mode(tmp_path, test_mode):
    dataset = FDDBDataset(
        write_fddb(tmp_path), [2, 10], pipeline=[], test_mode=test_mode
    )
    indices = [1, 9] if test_mode else [0, *range(2, 9)]
    expected = [f'{FDDB_NAMES[index]}.jpg' for index in indices]
    assert [record.name for record in dataset.records] == expected


def test_dataset_rejects_fold_outside_range(tmp_path):
    with pytest.raises(InputError, match='1 to 10, not 0'):
        FDDBDataset(tmp_path, held_out_folds=0)
