"""Fine-tuning the bundled model on a data set that has no landmarks."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

from mmfacedet.datasets.toy_crowds import HEAD
from mmfacedet.engine import FaceRunner, load_config
from mmfacedet.engine.finetune import KeepLandmarksHook
from mmfacedet.formats.annotations.widerface import (
    ANNOTATIONS,
    read_annotations,
)
from tests.commands import run_command
from tests.custom_datasets import write_text

CONFIG = 'facedet_nano_finetune'
FAST_OPTIONS = {
    'randomness.seed': 0,
    'train_cfg.max_epochs': 2,
    'train_dataloader.dataset.pipeline.0.size': 128,
    'train_dataloader.num_workers': 0,
    'val_dataloader.num_workers': 0,
}


@pytest.fixture(scope='module')
def root(toy_root, tmp_path_factory):
    """The toy faces, in boxes a quarter wider than the model predicts."""
    root = tmp_path_factory.mktemp('heads')
    shutil.copytree(toy_root / 'WIDER_train/images', root / 'images')
    lines = []
    for record in read_annotations(toy_root / ANNOTATIONS['train']):
        lines.append(f'# {record.name}')
        for x1, y1, x2, y2 in record.boxes.tolist():
            width = x2 - x1
            lines.append(f'{x1 - width / 8} {y1} {width * 1.25} {y2 - y1}')
    write_text(root / 'label.txt', '\n'.join(lines))
    return root


def test_train_raises_ap_and_keeps_landmarks(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = [f'{key}={value}' for key, value in FAST_OPTIONS.items()]
    run = run_command(
        'train', CONFIG, '--data-root', root, '--cfg-options', *options
    )
    config = Path(run['work_dir'], f'{CONFIG}.py')
    bundled = load_config(config).load_from
    assert bundled == 'mmfacedet::facedet_nano.pth'
    before, after = (
        run_command('test', config, weights)['coco/ap50_95']
        for weights in (bundled, run['best'])
    )
    assert after > before + 0.05

    from mmfacedet import FaceDetector

    faces = FaceDetector(config, run['best'])(min(root.rglob('*.jpg')))
    noses = faces.landmarks[:, 2]
    assert len(noses)
    assert ((faces.boxes[:, :2] < noses) & (noses < faces.boxes[:, 2:])).all()


def test_keep_landmarks_hook_fills_only_missing_landmarks(root, tmp_path):
    cfg = load_config(
        CONFIG, {**FAST_OPTIONS, 'work_dir': str(tmp_path)}, root
    )
    runner, hook = FaceRunner.from_cfg(cfg), KeepLandmarksHook()
    hook.before_train(runner)
    batch = next(iter(runner.train_dataloader))
    targets = batch['data_samples']['bboxes_labels'].numpy()
    assert np.isnan(targets[:, 6:]).all()
    targets[0, 6:] = 7
    hook.before_train_iter(runner, 0, batch)

    assert (targets[0, 6:] == 7).all()
    filled = targets[1:][~np.isnan(targets[1:]).any(1)]
    assert len(filled) > len(targets) / 4
    noses = filled[:, 10:12]
    assert ((filled[:, 2:4] < noses) & (noses < filled[:, 4:6])).mean() > 0.9


def write_close_ups(root):
    """Write 20 frames of a head that is larger than any in the toy crowds."""
    portrait = cv2.imread(get_sample_data('grace_hopper.jpg', asfileobj=False))
    portrait = cv2.resize(portrait, None, fx=0.55, fy=0.55)
    root.mkdir()
    lines = []
    for index in range(20):
        cv2.imwrite(str(root / f'{index}.jpg'), portrait[:224, index:])
        x1, y1, x2, y2 = HEAD * 0.55
        lines += [f'# {index}.jpg', f'{x1 - index} {y1} {x2 - x1} {y2 - y1}']
    write_text(root / 'label.txt', '\n'.join(lines))


def test_train_on_close_ups_keeps_ap_on_crowds(
    toy_root, tmp_path, fast_runner
):
    write_close_ups(tmp_path / 'close_ups')
    options = {
        **FAST_OPTIONS,
        'work_dir': str(tmp_path / 'run'),
        'train_dataloader.dataset.pipeline.0.size': 224,
        'train_dataloader.batch_size': 4,
        'train_dataloader.sampler.views': 20,
    }
    cfg = load_config(CONFIG, options, tmp_path / 'close_ups')
    FaceRunner.from_cfg(cfg).train()
    (best,) = tmp_path.glob('run/best_*_epoch_2.pth')
    before, after = (
        run_command(
            *('test', CONFIG, weights, '--data-root', toy_root),
            *('--work-dir', tmp_path / 'test'),
            *('--cfg-options', 'test_dataloader.num_workers=0'),
        )['widerface/hard']
        for weights in (cfg.load_from, best)
    )
    assert after > before - 0.03 > 0.5
