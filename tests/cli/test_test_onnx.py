import pickle

import cv2
import numpy as np
import pytest

from mmfacedet.shipped import SHIPPED_CHECKPOINT, SHIPPED_ONNX
from tests.commands import run_command, run_failing_command
from tests.custom_datasets import write_text
from tests.peer_files import (
    LANDMARK_OFFSETS,
    paint_cells,
    write_scrfd,
    write_yunet,
)

NO_WORKERS = '--cfg-options', 'test_dataloader.num_workers=0'


@pytest.mark.parametrize(
    ('size', 'protocol'),
    [
        (['--zoom'], 'zoom'),
        (['--full-resolution-zoom'], 'full-resolution zoom'),
        (['--test-size', 'original'], 'single pass at original size'),
        (['--test-size', 320], 'long side 320'),
    ],
)
def test_exported_model_scores_as_its_checkpoint(
    size, protocol, toy_root, tmp_path, capsys
):
    common = '--data-root', toy_root, '--work-dir', tmp_path, *NO_WORKERS
    # An option may stand between the two positionals.
    expected = run_command(
        'test', 'facedet_nano', *size, SHIPPED_CHECKPOINT, *common
    )
    actual = run_command('test', SHIPPED_ONNX, *size, *common)
    assert capsys.readouterr().err.count(f'test protocol: {protocol},') == 2
    assert expected['widerface/hard'] > 0.3
    assert actual == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize(
    ('write_model', 'arguments'),
    [(write_yunet, ['--model']), (write_scrfd, ['facedet_nano'])],
)
def test_peer_is_scored_with_zoom_on_custom_data(
    write_model, arguments, tmp_path
):
    data_root = tmp_path / 'data'
    row = '{"path": "a.png", "boxes": [[40, 16, 72, 32]], "held_out": true}'
    write_text(data_root / 'labels.jsonl', row)
    cv2.imwrite(data_root / 'a.png', paint_cells(64, 96, [(48, 16)]))
    metrics = run_command(
        *('test', *arguments, write_model(tmp_path / 'model.onnx')),
        *('--data-root', data_root, '--work-dir', tmp_path / 'run'),
        *('--out', tmp_path / 'out.pkl', *NO_WORKERS),
        *('--show-dir', tmp_path / 'drawn'),
    )
    (drawing,) = (tmp_path / 'drawn').rglob('a.png')
    assert cv2.imread(drawing).shape == (64, 2 * 96, 3)
    assert metrics['coco/ap50_95'] == pytest.approx(1)
    (sample,) = pickle.loads((tmp_path / 'out.pkl').read_bytes())
    assert sample['test_protocol'].startswith(
        'zoom, score > 0.02, NMS IoU 0.45'
    )
    np.testing.assert_allclose(
        sample['pred_instances']['keypoints'][0],
        np.add((48, 16), LANDMARK_OFFSETS),
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [
        ([], 'Give CONFIG CHECKPOINT'),
        (['facedet_nano'], 'Give CONFIG CHECKPOINT'),
        (['--model', 'a.pth'], 'takes an .onnx file'),
        (['a.onnx', 'a.pth'], 'holds its weights'),
        (['a.onnx', '--tta'], 'do not apply'),
    ],
)
def test_invalid_model_arguments_are_rejected(arguments, expected, capsys):
    assert expected in run_failing_command(capsys, 'test', *arguments)
