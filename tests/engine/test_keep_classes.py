"""Training with ``--keep-classes``, and the commands that take its model."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

from mmfacedet import FaceDetector
from mmfacedet.config.classes import keep_classes
from mmfacedet.engine import FaceRunner, load_config
from mmfacedet.errors import InputError
from tests.commands import load_small_config, run_command, run_failing_command
from tests.custom_datasets import write_text
from tests.squares import crop_portrait

CONFIG = 'facedet_nano_finetune'
# Not in alphabetical order, and one would be a spreadsheet formula.
CLASS_NAMES = 'no_mask', '=mask'
SIDE = 128


def paint_pair(labels, face_height=44):
    """Return two faces side by side, and their (2, 4) corners."""
    image, boxes = np.full((SIDE, SIDE, 3), 114, np.uint8), []
    for left, label in zip((2, 66), labels, strict=True):
        head, box = crop_portrait(face_height)
        x1, y1, x2, y2 = box.astype(int)
        if label:
            head[(y1 + y2) // 2 : y2, x1:x2] = 255, 160, 60
        image[20 : 20 + len(head), left : left + head.shape[1]] = head
        boxes.append(box + (left, 20) * 2)
    return image, np.array(boxes)


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp('masks')
    for split, heights in ('train', range(36, 52, 2)), ('val', (43, 45)):
        (root / 'images' / split).mkdir(parents=True)
        for index, height in enumerate(heights):
            labels = (0, 1) if index % 2 else (1, 0)
            image, boxes = paint_pair(labels, height)
            cv2.imwrite(str(root / f'images/{split}/{index}.png'), image)
            rows = [
                (label, *(low + high) / 2, *(high - low))
                for label, (low, high) in zip(
                    labels, boxes.reshape(2, 2, 2) / SIDE, strict=True
                )
            ]
            text = '\n'.join(' '.join(map(str, row)) for row in rows)
            write_text(root / f'labels/{split}/{index}.txt', text)
    layout = dict(train='images/train', val='images/val', names=[*CLASS_NAMES])
    write_text(root / 'data.yaml', yaml.safe_dump(layout))
    return root


@pytest.fixture(scope='module')
def run(root, tmp_path_factory):
    """The training result, with the exported file under ``onnx``."""
    work_directory = tmp_path_factory.mktemp('run')
    result = run_command(
        *('train', CONFIG, '--data-root', root, '--keep-classes'),
        *('--work-dir', work_directory, '--cfg-options', 'randomness.seed=0'),
        'train_cfg.max_epochs=1',
        'default_hooks.param_scheduler.warmup_min_iters=2',
        'train_dataloader.sampler.views=60',
        'train_dataloader.batch_size=4',
        'optim_wrapper.optimizer.lr=0.001',
        'custom_hooks.0.momentum=0.5',
        'train_dataloader.dataset.pipeline.0.size=96',
        'train_dataloader.dataset.pipeline.0.long_side=128',
        'custom_hooks.4.mosaic_count=1',
        'train_dataloader.num_workers=0',
        'val_dataloader.num_workers=0',
        'test_dataloader.num_workers=0',
    )
    result['onnx'] = work_directory / 'masks.onnx'
    run_command('export', result['best'], '-o', result['onnx'])
    return result


@pytest.mark.slow
@pytest.mark.parametrize('key', ['best', 'onnx'])
def test_face_detector_labels_each_face_once(run, key):
    detector = FaceDetector(run[key], use_torch=key == 'best')
    for labels in (0, 1), (1, 0), (1, 1):
        image, boxes = paint_pair(labels)
        faces = detector(image)
        faces = faces[faces.boxes[:, 0].argsort()]
        assert faces.class_names == CLASS_NAMES
        assert faces.labels.tolist() == list(labels)
        np.testing.assert_allclose(faces.boxes, boxes, atol=7)
    assert detector(image * 0).labels.shape == (0,)
    assert FaceDetector()(image).labels is None


@pytest.mark.slow
def test_test_reports_ap_of_each_class(run):
    config = Path(run['work_dir'], f'{CONFIG}.py')
    metrics = run_command('test', config, run['best'], '--zoom')
    assert 'class_ap50_95' in run['best']
    for key in 'ap50', 'class_ap50', 'ap50/no_mask', 'ap50/=mask':
        assert metrics[f'coco/{key}'] == pytest.approx(1)


@pytest.mark.slow
def test_detect_writes_class_in_every_output(run, tmp_path):
    source, output = tmp_path / 'a.png', tmp_path / 'out'
    cv2.imwrite(str(source), paint_pair((1, 1))[0])
    result = run_command(
        *('detect', source, '-o', output, '--model', run['onnx'], '--save'),
        *('drawn', 'json', 'csv', 'coco', 'yolo', 'counts'),
    )
    assert result['class_counts'] == {'no_mask': 0, '=mask': 2}
    [entry] = json.loads((output / 'faces.json').read_text())['images']
    classes = [(face['label'], face['class']) for face in entry['faces']]
    assert classes == [(1, '=mask')] * 2
    rows, [counts] = (
        list(csv.DictReader(path.read_text('utf-8-sig').splitlines()))
        for path in (output / 'faces.csv', output / 'counts.csv')
    )
    assert [row['class'] for row in rows] == ["'=mask"] * 2
    assert (counts['count_no_mask'], counts['count_=mask']) == ('0', '2')
    coco = json.loads((output / 'coco.json').read_text())
    names = {c['id']: c['name'] for c in coco['categories']}
    assert names == {1: 'no_mask', 2: '=mask'}
    assert [face['category_id'] for face in coco['annotations']] == [2, 2]
    assert np.loadtxt(output / 'labels/a.txt')[:, 0].tolist() == [1, 1]


@pytest.mark.slow
def test_video_commands_accept_model_with_classes(run, tmp_path):
    source, model = tmp_path / 'a.avi', ('--model', run['onnx'])
    image = paint_pair((0, 1))[0]
    codec = cv2.VideoWriter.fourcc(*'MJPG')
    writer = cv2.VideoWriter(str(source), codec, 10, (SIDE, SIDE))
    for _ in range(4):
        writer.write(image)
    writer.release()
    [report] = run_command('detect', source, '--track', *model)['files']
    assert report['class_counts'] == {'no_mask': 1, '=mask': 1}
    assert report['track_count'] == 2
    output = tmp_path / 'blurred.mp4'
    assert run_command('blur', source, '-o', output, *model)['faces'] == 2


@pytest.mark.slow
def test_label_merges_classes_of_teacher(run, root, tmp_path):
    run_command(
        'label', root / 'images/val', '-o', tmp_path, '--model', run['onnx']
    )
    row = json.loads((tmp_path / 'labels.jsonl').read_text().splitlines()[0])
    expected = paint_pair((1, 0), 43)[1]
    np.testing.assert_allclose(sorted(row['boxes'][:2]), expected, atol=7)


def test_keep_classes_follows_order_of_classes_option(root):
    options = dict(classes=['=MASK', 'no_mask'])
    cfg = load_config(CONFIG, data_root=root, dataset_options=options)
    keep_classes(cfg)
    assert cfg.model.test_cfg.class_names == ['=mask', 'no_mask']


def test_train_rejects_keep_classes_without_two_classes(root, capsys):
    command = 'train', CONFIG, '--keep-classes'
    assert 'has no classes' in run_failing_command(capsys, *command)
    assert 'has only no_mask' in run_failing_command(
        capsys, *command, '--data-root', root, '--classes', 'no_mask'
    )


def test_runner_rejects_training_data_with_merged_classes(root, tmp_path):
    cfg = load_small_config(CONFIG, root, tmp_path)
    keep_classes(cfg)
    cfg.train_dataloader.dataset.class_names = None
    with pytest.raises(InputError, match='training data have face'):
        FaceRunner.from_cfg(cfg).train()
