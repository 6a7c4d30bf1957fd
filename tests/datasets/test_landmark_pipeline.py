import cv2
import numpy as np
import pytest
from mmengine.registry import init_default_scope

from mmfacedet.datasets import FaceDataset
from mmfacedet.errors import InputError
from mmfacedet.structures.records import ImageRecord

BOXES = np.array([[10, 20, 40, 60], [70, 50, 110, 100]], np.float32)
# Fractions of the box. A mirror image with swapped pairs has the same ones.
LAYOUT = np.array([[0.3, 0.3], [0.7, 0.3], [0.5, 0.5], [0.4, 0.8], [0.6, 0.8]])
MOSAIC = dict(type='FaceMosaic', size=128, zoom=(1, 1), shift=0, mosaic_prob=0)
FLIP = dict(type='mmdet.RandomFlip', prob=1.0)
RESIZE = dict(type='mmdet.Resize', scale=(64, 192))


def locate_landmarks(boxes):
    low, high = boxes[:, None, :2], boxes[:, None, 2:]
    return (low + LAYOUT * (high - low)).astype(np.float32)


class TwoFaces(FaceDataset):
    def load_records(self):
        ignored = np.zeros(2, bool)
        return [ImageRecord('a.bmp', BOXES, ignored, locate_landmarks(BOXES))]


@pytest.fixture
def load_instances(tmp_path):
    init_default_scope('mmyolo')
    cv2.imwrite(str(tmp_path / 'a.bmp'), np.zeros((128, 128, 3), np.uint8))
    np.random.seed(0)

    def load(*transforms, pack='PackFaces'):
        dataset = TwoFaces(
            data_prefix=dict(img=str(tmp_path)),
            pipeline=[*transforms, dict(type=pack)],
        )
        return dataset[0]['data_samples'].gt_instances

    return load


@pytest.mark.slow
@pytest.mark.parametrize(
    'transforms',
    [
        [MOSAIC, FLIP],
        [MOSAIC, RESIZE],
        [MOSAIC, RESIZE, dict(type='YOLOv5HSVRandomAug'), FLIP, FLIP],
        [MOSAIC, dict(type='RandomChoice', transforms=[[FLIP, RESIZE]])],
        [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), FLIP],
    ],
)
def test_landmarks_follow_flip_and_resize(transforms, load_instances):
    instances = load_instances(*transforms)
    expected = locate_landmarks(instances.bboxes.numpy())
    assert len(expected) == 2
    np.testing.assert_allclose(instances.keypoints, expected, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    'transform',
    [
        dict(type='YOLOv5RandomAffine'),
        dict(type='LetterResize', scale=(256, 192)),
        dict(type='mmdet.FilterAnnotations', min_gt_bbox_wh=(35, 35)),
    ],
    ids=lambda transform: transform['type'],
)
def test_pipeline_raises_if_landmarks_cannot_follow(transform, load_instances):
    name = transform['type'].removeprefix('mmdet.')
    with pytest.raises(InputError, match=f'{name} moves or drops boxes'):
        load_instances(MOSAIC, transform)
    boxes_only = load_instances(MOSAIC, transform, pack='mmdet.PackDetInputs')
    assert 'keypoints' not in boxes_only
