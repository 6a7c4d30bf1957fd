import argparse
import json

import numpy as np
import pytest
from PIL import Image

from mmfacedet.cli import anchors
from mmfacedet.errors import InputError

# Twelve faces in a 1280x320 image, which halves at long side 640.
SIZES = [(8 * n, 10 * n) for n in range(1, 13)]
HALVED = np.reshape(SIZES, (4, 3, 2)) / 2
MOSAIC = 'train_dataloader.dataset.pipeline.0'


def run(*argv):
    parser = argparse.ArgumentParser()
    anchors.add_arguments(parser)
    return anchors.run(parser.parse_args([str(arg) for arg in argv]))


@pytest.fixture
def wider(tmp_path):
    images = tmp_path / 'WIDER_train/images'
    images.mkdir(parents=True)
    Image.new('RGB', (1280, 320)).save(images / 'a.jpg')
    rows = [f'5 5 {w} {h} 0 0 0 0 0 0' for w, h in SIZES]
    rows.append('5 5 300 300 0 0 0 1 0 0')
    listing = tmp_path / 'wider_face_split/wider_face_train_bbx_gt.txt'
    listing.parent.mkdir()
    listing.write_text('\n'.join(['a.jpg', str(len(rows)), *rows, '']))
    return '--data-root', tmp_path


def test_anchors_prints_config_with_fitted_anchors(wider, tmp_path):
    report = run('4ac_yolov5_face', *wider)
    data = json.loads(json.dumps(report.data))
    assert (data['faces'], data['long_side']) == (12, 640)
    assert data['fitted'] == dict(
        anchors=HALVED.tolist(), mean_iou=1, matched=1
    )
    assert data['current']['mean_iou'] < 0.9

    child = tmp_path / 'child.py'
    child.write_text(
        f"_base_ = 'mmfacedet::4ac_yolov5_face.py'\n{report.text}"
    )
    assert run(child, *wider).data['current']['mean_iou'] == 1


@pytest.mark.parametrize(
    ('flags', 'long_side'),
    [
        (['--cfg-options', f'{MOSAIC}.size=1280'], 1280),
        (
            ['--cfg-options', f'{MOSAIC}.size=320', f'{MOSAIC}.long_side=640'],
            640,
        ),
        (['--cfg-options', f'{MOSAIC}.zoom=(1,3)'], 1280),
        (['--long-side', 960], 960),
    ],
)
def test_anchors_scales_faces_as_training_does(flags, long_side, wider):
    fitted = run('4ac_yolov5_face', *wider, *flags).data['fitted']
    np.testing.assert_allclose(fitted['anchors'], HALVED * long_side / 640)


def test_anchors_takes_levels_and_ratio_from_head(wider):
    strict = '--cfg-options', 'model.bbox_head.prior_match_thr=1.01'
    report = run('yolov5_s_face', *wider, '--per-level', 2, *strict)
    assert np.shape(report.data['fitted']['anchors']) == (3, 2, 2)
    assert 'num_base_priors=2' in report.text
    assert report.data['current']['matched'] == 2 / 12  # (4, 5) and (8, 10)


@pytest.mark.parametrize(
    ('base', 'has_anchors'),
    [
        ('yolov5/yolov5_s-v61_syncbn_fast_8xb16-300e_coco.py', True),
        ('yolov8/yolov8_s_syncbn_fast_8xb16-500e_coco.py', False),
    ],
)
def test_anchors_accepts_upstream_config_with_coco_files(
    base, has_anchors, tmp_path
):
    coco = dict(
        images=[dict(id=1, file_name='a.jpg', width=1280, height=320)],
        categories=[dict(id=1, name='person')],
        annotations=[
            dict(
                id=w, image_id=1, category_id=1, bbox=[5, 5, w, h], area=w * h
            )
            for w, h in SIZES
        ],
    )
    listing = tmp_path / 'annotations/instances_train2017.json'
    listing.parent.mkdir()
    listing.write_text(json.dumps(coco))
    child = tmp_path / 'child.py'
    child.write_text(f"_base_ = 'mmyolo::{base}'")
    data = run(child, '--data-root', tmp_path, '--per-level', 4).data
    assert data['fitted']['anchors'] == HALVED.reshape(3, 4, 2).tolist()
    assert (data['current'] is not None) == has_anchors


@pytest.mark.parametrize(
    ('flags', 'message'),
    [
        (['--per-level', 0], '--per-level must be 1 or more, not 0'),
        (['--seed', -1], '--seed must be 0 or more'),
        (['--per-level', 5], '15 anchors to 12 distinct'),
        (
            ['--cfg-options', 'train_dataloader.dataset.pipeline=[]'],
            'Give --long',
        ),
    ],
)
def test_anchors_names_invalid_arguments(flags, message, wider):
    with pytest.raises(InputError, match=message):
        run('yolov5_s_face', *wider, *flags)


def test_bundled_anchors_match_real_faces(real_data):
    root = real_data / 'widerface-mini'
    data = run('4ac_yolov5_face', '--data-root', root).data
    assert data['fitted']['mean_iou'] > data['current']['mean_iou'] > 0.78
    assert data['current']['matched'] == 1
