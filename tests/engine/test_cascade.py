"""facedet_small's two stages through training, testing and export."""

import json
import pickle
import shutil

import cv2
import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample

from mmfacedet import FaceDetector
from mmfacedet.checkpoint.loading import load_detector
from mmfacedet.engine import load_config
from mmfacedet.engine.mining import mine_proposals
from mmfacedet.engine.train import train
from mmfacedet.formats.proposals import read_proposals
from mmfacedet.media.images import read_image
from mmfacedet.media.letterbox import letterbox
from mmfacedet.shipped import EXAMPLE_PHOTO, WEIGHTS_DIR
from mmfacedet.structures.boxes import compute_ious
from tests.commands import run_command, run_failing_command
from tests.squares import crop_portrait

pytestmark = pytest.mark.slow
CHECKPOINT = WEIGHTS_DIR / 'facedet_small.pth'
TOY_DATASET_OPTIONS = {
    'train_dataloader.dataset.dataset.landmark_file': None,
    'train_dataloader.dataset.dataset.subset': None,
}


def assert_same_faces(actual, expected):
    assert len(actual) == len(expected) == 29
    indices = compute_ious(expected.boxes, actual.boxes).argmax(1)
    actual = actual[indices]
    assert actual.boxes == pytest.approx(expected.boxes, abs=0.1)
    assert actual.scores == pytest.approx(expected.scores, abs=0.005)
    assert actual.landmarks == pytest.approx(expected.landmarks, abs=0.1)


def test_all_forms_of_the_model_agree(device):
    expected = FaceDetector()(EXAMPLE_PHOTO)
    for detector in (
        pickle.loads(pickle.dumps(FaceDetector('facedet_small'))),
        FaceDetector(CHECKPOINT),
        FaceDetector(use_torch=True, device=device),
    ):
        assert_same_faces(detector(EXAMPLE_PHOTO), expected)


def test_predict_equals_a_single_pass_of_the_detector():
    image = read_image(EXAMPLE_PHOTO)
    pixels, factors = letterbox(image, 640)
    meta = dict(ori_shape=image.shape[:2], scale_factor=factors)
    batch = dict(
        inputs=[torch.from_numpy(pixels).permute(2, 0, 1)],
        data_samples=[DetDataSample(metainfo=meta)],
    )
    with torch.no_grad():
        [sample] = load_detector(None, CHECKPOINT).test_step(batch)
    expected = FaceDetector(size=640)(image)
    faces = sample.pred_instances[: len(expected)].numpy()
    assert len(expected) == 29
    assert faces.scores == pytest.approx(expected.scores, abs=0.005)
    indices = compute_ious(expected.boxes, faces.bboxes).argmax(1)
    assert faces.bboxes[indices] == pytest.approx(expected.boxes, abs=0.2)
    assert faces.keypoints[indices] == pytest.approx(
        expected.landmarks, abs=0.2
    )


@pytest.mark.parametrize('turn_count', [1, 2, 3])
def test_landmarks_follow_a_turned_face(turn_count):
    portrait = cv2.copyMakeBorder(crop_portrait(96)[0], *[60] * 4, 1)
    [points] = FaceDetector()(np.rot90(portrait, turn_count)).landmarks
    x, y = points[1] - points[0]
    error = (np.degrees(np.arctan2(y, x)) + 90 * turn_count + 180) % 360 - 180
    assert abs(error) < 15


def test_training_on_mined_proposals_changes_the_second_stage_only(
    toy_root, tmp_path
):
    root = shutil.copytree(toy_root, tmp_path / 'data')
    options = {
        'work_dir': str(tmp_path / 'run'),
        'train_cfg.max_epochs': 1,
        'train_dataloader.batch_size': 4,
        'train_dataloader.num_workers': 0,
        'train_dataloader.sampler.length': 8,
        **TOY_DATASET_OPTIONS,
        **dict.fromkeys(['val_cfg', 'val_dataloader', 'val_evaluator']),
    }
    cfg = load_config('facedet_small', options, root)
    path = mine_proposals(cfg, FaceDetector('facedet_nano').backend)
    proposals = read_proposals(path)
    runner = train(cfg)
    records = runner.train_dataloader.dataset.records
    ious = [
        compute_ious(r.boxes, proposals[r.name].proposals.boxes)
        for r in records
    ]
    assert (
        np.concatenate([x.max(1, initial=0) > 0.5 for x in ious]).mean() > 0.5
    )
    before = load_detector(None, CHECKPOINT).state_dict()
    after = load_detector(None, tmp_path / 'run/epoch_1.pth').state_dict()
    changed_parts = {
        name.partition('.')[0]
        for name in before
        if not torch.allclose(before[name], after[name], 1e-6, 1e-8)
    }
    assert changed_parts == {'second_stage'}


def test_mining_with_a_cascade_writes_its_final_scores(toy_root, tmp_path):
    root = shutil.copytree(toy_root, tmp_path / 'data')
    cfg = load_config('facedet_small', TOY_DATASET_OPTIONS, root)
    detector = FaceDetector('facedet_small')
    proposals = read_proposals(mine_proposals(cfg, detector.backend))
    face_count = 0
    for path, mined in proposals.items():
        expected = detector(path).scores
        differences = abs(expected[:, None] - mined.proposals.scores)
        assert differences.min(1, initial=1) == pytest.approx(0, abs=0.001)
        face_count += len(expected)
    assert face_count > 0


def test_teacher_scores_the_doubtful_model_labels_only(toy_root, tmp_path):
    root = shutil.copytree(toy_root, tmp_path / 'data')
    backend = FaceDetector('facedet_nano').backend
    clear_face, ignored_face = FaceDetector(backend)(EXAMPLE_PHOTO).boxes[:2]
    background = [0, 0, 60, 60]
    row = dict(
        path=str(shutil.copy(EXAMPLE_PHOTO, root)),
        boxes=[clear_face.tolist(), background],
        ignored_boxes=[ignored_face.tolist(), [0, 0, 9, 9]],
    )
    (root / 'labels.jsonl').write_text(json.dumps(row))
    cfg = load_config('facedet_small')
    dataset = cfg.train_dataloader.dataset
    dataset.model_labels = {'labels.jsonl': 1}
    dataset.dataset.update(data_root=str(root), landmark_file=None)
    path = mine_proposals(cfg, backend, backend, worker_count=2)
    *labelled, (_, teacher) = read_proposals(path).values()
    assert not any(len(image.teacher) for image in labelled)
    np.testing.assert_allclose(
        teacher.boxes, [background, ignored_face], atol=0.1
    )
    assert teacher.scores[0] < 0.1 and teacher.scores[1] > 0.6


def test_int8_export_keeps_the_second_stage(tmp_path):
    shutil.copy(EXAMPLE_PHOTO, tmp_path)
    path = tmp_path / 'model.onnx'
    run_command('export', CHECKPOINT, '-o', path, '--int8', tmp_path)
    detector = FaceDetector(path)
    assert detector.backend.second_stage.crop_side == 80
    assert len(detector(EXAMPLE_PHOTO)) == 29


def test_fixed_size_export_names_the_alternative(tmp_path, capsys):
    path = tmp_path / 'model.onnx'
    message = run_failing_command(
        capsys, 'export', CHECKPOINT, '-o', path, '--fixed-size', 640
    )
    assert 'Export facedet_nano' in message
    assert not path.exists()
