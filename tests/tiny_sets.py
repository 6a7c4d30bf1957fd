"""Tiny WIDER FACE and FDDB folders with known answers."""

import numpy as np
from PIL import Image

from mmfacedet.formats.widerface_truth import write_ground_truth
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord

FDDB_NAMES = [f'2002/07/19/big/img_{fold}' for fold in range(1, 11)]


def make_detections(*rows):
    """Make detections from rows of x1, y1, x2, y2, score."""
    table = np.array(rows, float).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])


def make_record(name, *boxes):
    corners = np.array(boxes, np.float32).reshape(-1, 4)
    return ImageRecord(name, corners, np.zeros(len(corners), bool))


def make_sample(path, detections, device='cpu', **fields):
    """Make what mmengine hands to a metric."""
    import torch

    arrays = detections.boxes, detections.scores
    boxes, scores = (torch.tensor(v, device=device).float() for v in arrays)
    instances = {'bboxes': boxes, 'scores': scores}
    return {'img_path': path, 'pred_instances': instances, **fields}


# Best first: a's large face, a stray, a's small face; b's face is missed.
WIDER_DETECTIONS = {
    '0--A/a': make_detections(
        [200, 100, 210, 112, 0.2],
        [100, 50, 140, 110, 0.9],
        [400, 400, 420, 420, 0.5],
    ),
    '1--B/b': make_detections(),
}
WIDER_APS = {'easy': 1, 'medium': 1 / 2, 'hard': (1 + 2 / 3) / 3}


def write_wider_ground_truth(directory):
    records = [
        make_record('0--A/a.jpg', [100, 50, 140, 110], [200, 100, 210, 112]),
        make_record('1--B/b.jpg', [10, 10, 30, 30]),
    ]
    subsets = {
        'easy': [[True, False], [False]],
        'medium': [[True, False], [True]],
        'hard': [[True, True], [True]],
    }
    write_ground_truth(directory, records, subsets)
    return directory


def write_fddb(root, images='originalPics'):
    """Write one 200 x 120 image a fold, with a face at 100, 40, 140, 100."""
    (root / 'FDDB-folds').mkdir(parents=True)
    (root / images / FDDB_NAMES[0]).parent.mkdir(parents=True)
    for fold, name in enumerate(FDDB_NAMES, 1):
        stem = f'FDDB-folds/FDDB-fold-{fold:02}'
        (root / f'{stem}.txt').write_text(f'{name}\n')
        (root / f'{stem}-ellipseList.txt').write_text(
            f'{name}\n1\n30 20 1.570796 120 70  1\n'
        )
        Image.new('RGB', (200, 120)).save(root / images / f'{name}.jpg')
    return root
