import cv2
import pytest

from mmfacedet.engine.mmyolo_tools import run_mmyolo_tool
from mmfacedet.shipped import (
    EXAMPLE_PHOTO,
    SHIPPED_CHECKPOINT,
    SHIPPED_MODEL,
    find_config,
)

pytestmark = pytest.mark.usefixtures('fast_runner')


def test_train_and_test_scripts_run_on_bundled_config(toy_root, tmp_path):
    options = (
        *('--cfg-options', 'train_cfg.max_epochs=1'),
        'train_dataloader.dataset.indices=2',
        *(
            f'{split}_dataloader.dataset.indices=1'
            for split in ('val', 'test')
        ),
    )
    arguments = ['--work-dir', str(tmp_path / 'train'), *options]
    run_mmyolo_tool('train', 'demo_face', arguments, toy_root)
    arguments = [
        *(str(tmp_path / 'train/epoch_1.pth'), '--work-dir'),
        *(str(tmp_path / 'test'), *options, 'experiment_name=mmyolo_test'),
    ]
    run_mmyolo_tool('test', 'demo_face', arguments, toy_root)
    [log] = tmp_path.glob('test/*/*.log')
    assert '(partial: 1 of 5 images)' in log.read_text()


def test_get_flops_script_prints_parameter_count(capsys):
    run_mmyolo_tool('get_flops', 'yolov5_s_face', ['--shape', '64'])
    assert 'Model Parameters: 7.022M' in capsys.readouterr().out


def test_browse_dataset_script_draws_training_sample(toy_root, tmp_path):
    arguments = ['--out-dir', str(tmp_path), '--not-show', '-n', '1']
    run_mmyolo_tool('browse_dataset', 'demo_face', arguments, toy_root)
    [path] = tmp_path.iterdir()
    assert cv2.imread(path).shape == (160, 160, 3)


def test_dataset_analysis_script_writes_figure(toy_root, tmp_path):
    arguments = [
        *('--out-dir', str(tmp_path), '--class-name', 'face'),
        *('--func', 'show_bbox_num'),
    ]
    run_mmyolo_tool('dataset_analysis', 'demo_face', arguments, toy_root)
    assert [path.name for path in tmp_path.rglob('*.jpg')] == [
        'face_bbox_num.jpg'
    ]


def test_det_inferencer_finds_faces_with_mmyolo_scope():
    from mmdet.apis import DetInferencer

    inferencer = DetInferencer(
        str(find_config(SHIPPED_MODEL)),
        str(SHIPPED_CHECKPOINT),
        scope='mmyolo',
        show_progress=False,
    )
    [prediction] = inferencer(str(EXAMPLE_PHOTO))['predictions']
    face_count = sum(score > 0.4 for score in prediction['scores'])
    assert face_count == pytest.approx(29, abs=3)
