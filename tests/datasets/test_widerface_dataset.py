import shutil

import cv2
import numpy as np
import pytest

from mmfacedet.datasets import WiderFaceDataset, face_collate
from mmfacedet.engine import load_config
from mmfacedet.errors import InputError

ANNOTATIONS = """\
e/a.jpg
3
10 20 30 40 0 0 0 0 0 0
50 20 30 40 0 0 0 1 0 0
90 20 0 40 0 0 0 0 0 0
e/b.jpg
0
0 0 0 0 0 0 0 0 0 0
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / 'wider_face_split').mkdir()
    for split, name, text in (
        ('train', 'bbx_gt', ANNOTATIONS),
        ('test', 'filelist', 'e/a.jpg\ne/b.jpg\n'),
    ):
        directory = tmp_path / f'WIDER_{split}/images/e'
        directory.mkdir(parents=True)
        for stem in 'ab':
            cv2.imwrite(
                str(directory / f'{stem}.jpg'), np.zeros((96, 128, 3), 'u1')
            )
        path = tmp_path / f'wider_face_split/wider_face_{split}_{name}.txt'
        path.write_text(text)
    load_config('yolov5_s_face')  # Sets the registry's scope.
    return tmp_path


@pytest.mark.slow
def test_dataset_ignores_invalid_and_zero_size_faces(root):
    still = dict(zoom=(1, 1), shift=0, mosaic_prob=0, flip_prob=0)
    dataset = WiderFaceDataset(
        root,
        pipeline=[
            dict(type='FaceMosaic', size=128, **still),
            dict(type='PackFaces'),
        ],
    )
    batch = face_collate([dataset[1], dataset[0]])
    assert batch['inputs'].shape == (2, 3, 128, 128)
    rows = batch['data_samples']
    assert rows['bboxes_labels'].tolist() == [[1, 0, 10, 36, 40, 76]]
    assert rows['ignored_bboxes_labels'].tolist() == [
        [1, 0, 50, 36, 80, 76],
        [1, 0, 90, 36, 90, 76],
    ]


@pytest.mark.slow
def test_dataset_logs_ignored_face_count(root, monkeypatch):
    lines = []
    monkeypatch.setattr(
        'mmfacedet.datasets.face_dataset.print_log',
        lambda line, logger: lines.append(line),
    )
    WiderFaceDataset(root)
    assert '2 images (1 without faces), 1 faces, 2 more ignored' in lines[0]


def test_dataset_works_with_upstream_pipeline(root):
    load = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')]
    mosaic = dict(
        type='Mosaic',
        img_scale=(128, 128),
        center_ratio_range=(1, 1),
        pre_transform=load,
    )
    sample = WiderFaceDataset(root, pipeline=[*load, mosaic])[0]
    assert sample['gt_bboxes'].tensor[0].tolist() == [10, 52, 40, 92]


def test_dataset_reads_test_split_without_boxes(root):
    dataset = WiderFaceDataset(root, 'test', test_mode=True)
    assert [dataset[i]['instances'] for i in range(len(dataset))] == [[], []]
    assert dataset[1]['img_path'].endswith('WIDER_test/images/e/b.jpg')


@pytest.mark.parametrize(
    ('gone', 'message'),
    [
        ('wider_face_split', 'no such file. Download wider_face_split.zip'),
        (
            'WIDER_train',
            'no such directory. Download WIDER_train.zip from http',
        ),
        ('WIDER_train/images/e', '2 of 2 .* missing, first .*a.jpg. Download'),
    ],
)
def test_dataset_names_download_for_missing_files(root, gone, message):
    shutil.rmtree(root / gone)
    with pytest.raises(InputError, match=message):
        WiderFaceDataset(root)


def test_dataset_names_corrupt_image_before_training(root):
    (root / 'WIDER_train/images/e/b.jpg').write_text('<html>')
    with pytest.raises(InputError, match=r'b\.jpg: not a readable image'):
        WiderFaceDataset(root)


def test_dataset_loads_real_subset(real_data):
    dataset = WiderFaceDataset(real_data / 'widerface-mini')
    assert len(dataset) == 97
    assert max(len(record.boxes) for record in dataset.records) == 811
