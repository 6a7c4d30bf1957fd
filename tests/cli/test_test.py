import json
import pickle
import shutil

import cv2
import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from mmfacedet.shipped import SHIPPED_CHECKPOINT
from tests.commands import run_command, run_failing_command
from tests.squares import crop_portrait
from tests.tiny_sets import write_fddb

SUBSETS = ('easy', 'medium', 'hard')


@pytest.fixture
def command(demo, tmp_path):
    return [
        *('test', 'demo_face', demo['checkpoint']),
        *('--data-root', demo['data'], '--work-dir', tmp_path / 'run'),
    ]


def test_the_demo_learns_and_draws(demo):
    assert demo['widerface/hard'] > 0.6
    assert demo['photo_face_count'] == 29
    for image_path in demo['picture'], demo['shipped_picture']:
        assert (cv2.imread(image_path) == (0, 255, 0)).all(2).sum() > 2000


def test_the_submission_scores_as_the_metric_does(
    command, demo, tmp_path, capsys
):
    directory = tmp_path / 'submission'
    scores = run_command(*command, '--submission-dir', directory)
    log = capsys.readouterr().err
    assert 'original size, score > 0.02, NMS IoU 0.5, no cap' in log
    again = run_command('eval', 'widerface', directory, '--gt', demo['data'])
    for subset in SUBSETS:
        key = f'widerface/{subset}'
        assert scores[key] == pytest.approx(again[subset], abs=1e-9)
        assert scores[key] == pytest.approx(demo[key], abs=1e-4)


def test_folded_testing_repeats_validation(demo):
    meta = torch.load(demo['checkpoint'], weights_only=True)['meta']
    best = meta['best']['score']
    assert best == pytest.approx(demo['widerface/hard'], abs=2e-3)


def test_results_do_not_depend_on_the_batch_size(
    command, demo, tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)
    root = shutil.copytree(demo['data'], tmp_path / 'data')
    for index, path in enumerate(sorted(root.glob('WIDER_val/*/*/*.jpg'))):
        image = cv2.imread(str(path))
        cv2.imwrite(
            str(path), image[: 256 - index % 3 * 50, : 320 - index * 4]
        )
    runs = []
    for size in (1, 7):
        out = tmp_path / f'{size}.pkl'
        option = f'test_dataloader.batch_size={size}'
        scores = run_command(
            *command,
            '--data-root',
            root,
            '--out',
            out,
            '--cfg-options',
            option,
        )
        samples = pickle.loads(out.read_bytes())
        runs.append((scores, [s['pred_instances']['scores'] for s in samples]))
    assert sum(map(len, runs[0][1])) > 100
    torch.testing.assert_close(*runs, rtol=0, atol=1e-4)


def test_tta_keeps_faces_in_place_and_says_what_it_did(
    toy_root, tmp_path, capsys
):
    sizes = [dict(type='FaceLetterbox', long_side=n) for n in (640, 800)]
    config = tmp_path / 'config.py'
    config.write_text(
        "_base_ = 'mmfacedet::facedet_nano.py'\n"
        f'_base_.tta_pipeline[1].transforms[1] = {sizes}\n'
    )

    def faces(*flags):
        out = tmp_path / 'out.pkl'
        run_command(
            *('test', config, SHIPPED_CHECKPOINT, *flags, '--out', out),
            *('--data-root', toy_root, '--work-dir', tmp_path / 'run'),
        )
        instances = pickle.loads(out.read_bytes())[0]['pred_instances']
        score_mask = instances['scores'] > 0.5
        return instances['bboxes'][score_mask], instances['keypoints'][
            score_mask
        ]

    boxes, points = faces('--test-size', 800)
    merged_boxes, merged_points = faces('--tta')
    assert 5 < len(boxes) <= len(merged_boxes) <= len(boxes) + 2
    overlaps, nearest = box_iou(boxes, merged_boxes).max(1)
    assert overlaps.min() > 0.75
    assert overlaps.mean() > 0.9
    widths = (boxes[:, 2] - boxes[:, 0])[:, None, None]
    landmark_errors = (points - merged_points[nearest]).abs() / widths
    assert landmark_errors.max() < 0.2
    assert landmark_errors.mean() < 0.03
    log = capsys.readouterr().err
    assert 'TTA of long side 640, long side 800 and flips, score > 0.02' in log


def test_a_subset_at_another_size_is_labelled(command, tmp_path, capsys):
    scores = run_command(
        *command,
        *('--test-size', 352, '--show-dir', tmp_path / 'drawn'),
        *('--cfg-options', 'test_dataloader.dataset.indices=3'),
    )
    assert scores['widerface/hard'] > 0.5
    log = capsys.readouterr().err
    assert 'partial: 3 of 24 images); test protocol: long side 352' in log
    assert len(list((tmp_path / 'drawn').glob('*.jpg'))) == 3


def test_the_test_split_gives_a_submission(command, demo, tmp_path):
    root = tmp_path / 'data'
    shutil.copytree(demo['data'] / 'WIDER_val', root / 'WIDER_test')
    (root / 'wider_face_split').mkdir()
    (root / 'wider_face_split/wider_face_test_filelist.txt').write_text(
        '0--Crowd/0_Crowd_val_0.jpg\n'
    )
    run_command(
        *command,
        *('--data-root', root, '--dataset', 'widerface-test'),
        *('--submission-dir', tmp_path / 'out'),
    )
    name = '0--Crowd/0_Crowd_val_0.txt'
    written, expected = (
        np.loadtxt(directory / name, skiprows=2)[:10]
        for directory in (tmp_path / 'out', demo['work_dir'] / 'detections')
    )
    np.testing.assert_allclose(written, expected, atol=0.05)


def test_a_wider_checkpoint_runs_on_fddb(tmp_path):
    root = write_fddb(tmp_path / 'fddb')
    pixels, box = crop_portrait(52)
    left, top = ((120, 70) - (box[:2] + box[2:]) / 2).astype(int)
    image = np.full((120, 200, 3), 120, np.uint8)
    image[top : top + len(pixels), left : left + pixels.shape[1]] = pixels
    # The other three stay blank.
    for path in sorted(root.rglob('*.jpg'))[:7]:
        cv2.imwrite(str(path), image)
    scores = run_command(
        *('test', 'facedet_nano', SHIPPED_CHECKPOINT, '--dataset', 'fddb'),
        *('--data-root', root, '--work-dir', tmp_path / 'run'),
    )
    assert scores['fddb/discrete'] == pytest.approx(0.7)
    assert 0.45 < scores['fddb/continuous'] < 0.65


def test_another_models_checkpoint_is_refused(command, capsys):
    command[1] = 'yolov5_s_face'
    assert "does not fit this config's model" in run_failing_command(
        capsys, *command
    )


def test_mmdets_inference_api_works(demo):
    from mmdet.apis import inference_detector, init_detector

    from mmfacedet.engine import load_config

    model = init_detector(
        load_config('demo_face'), demo['checkpoint'], device='cpu'
    )
    name = '0--Crowd/0_Crowd_val_0'
    image = cv2.imread(str(demo['data'] / f'WIDER_val/images/{name}.jpg'))
    instances = inference_detector(model, image).pred_instances
    rows = np.loadtxt(demo['work_dir'] / f'detections/{name}.txt', skiprows=2)
    np.testing.assert_allclose(instances.scores[:10], rows[:10, 4], atol=5e-3)


def test_bfloat16_keeps_the_ap_and_is_named(
    command, demo, monkeypatch, capsys
):
    if torch.cuda.is_available():
        pytest.skip('only processors test in bfloat16')
    monkeypatch.setattr('mmfacedet.engine.test.cpu_has_bfloat16', lambda: True)
    command += ['--cfg-options', 'test_bfloat16=True']
    hard = run_command(*command)['widerface/hard']
    assert hard == pytest.approx(demo['widerface/hard'], abs=0.02)
    assert 'no cap, bfloat16' in capsys.readouterr().err
    run_command(*command, '--float32')
    assert 'no cap, bfloat16' not in capsys.readouterr().err


def test_coco_json_holds_the_detections(command, tmp_path):
    dump = tmp_path / 'out.pkl'
    prefix = tmp_path / 'new/found'
    run_command(*command, '--deploy', '--out', dump, '--json-prefix', prefix)
    rows = json.loads((tmp_path / 'new/found.bbox.json').read_text())
    samples = pickle.loads(dump.read_bytes())
    boxes = torch.cat([s['pred_instances']['bboxes'] for s in samples])
    boxes[:, 2:] -= boxes[:, :2]
    written = [row['bbox'] for row in rows]
    np.testing.assert_allclose(written, boxes, atol=1e-4)
    assert rows[-1]['file_name'] == samples[-1]['img_path']
