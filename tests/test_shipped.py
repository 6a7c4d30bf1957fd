import pytest
import torch
import yaml

from mmfacedet.shipped import BUNDLED_MODELS, SHIPPED_CHECKPOINT, WEIGHTS_DIR
from tests.commands import ROOT, run_command

CHECKPOINTS = [
    *(WEIGHTS_DIR / f'{name}.pth' for name in BUNDLED_MODELS),
    *sorted(ROOT.glob('weights/*.pth')),
]
for_each_checkpoint = pytest.mark.parametrize(
    'path', CHECKPOINTS, ids=lambda path: path.stem
)


def test_the_weights_leave_the_wheel_under_25_megabytes():
    assert sum(file.stat().st_size for file in WEIGHTS_DIR.iterdir()) < 20e6


@for_each_checkpoint
def test_the_weights_are_plain(path):
    saved = torch.load(path, weights_only=True)
    assert set(saved['meta']) == {
        'dataset_meta',
        'mmfacedet_format',
        'mmfacedet_version',
        'model_config',
    }


@for_each_checkpoint
def test_the_index_agrees_with_the_files_and_the_card(path):
    models = yaml.safe_load((ROOT / 'model-index.yml').read_text())['Models']
    [model] = [model for model in models if model['Name'] == path.stem]
    assert ROOT / model['Weights'] == path
    info = run_command('info', ROOT / model['Config'])
    assert model['Metadata']['Parameters'] == info['parameters']
    card = (ROOT / model['README']).read_text()
    for result in model['Results']:
        assert ' | '.join(map(str, result['Metrics'].values())) in card


@pytest.mark.parametrize(
    ('name', 'expected_ap'),
    [
        ('adyolov5_face', 0.712),
        ('4ac_yolov5_face', 0.726),
        ('gcsem_yolo_n_face', 0.721),
    ],
)
def test_paper_weights_score_with_their_config(
    name, expected_ap, real_data, tmp_path
):
    scores = run_command(
        *('test', ROOT / f'configs/{name}.py', ROOT / f'weights/{name}.pth'),
        *('--data-root', real_data / 'widerface-mini'),
        *('--work-dir', tmp_path),
    )
    assert scores['widerface/hard'] == pytest.approx(expected_ap, abs=0.01)


def test_zoom_finds_the_small_faces_that_640_misses(real_data, tmp_path):
    def hard(*flags):
        return run_command(
            *('test', 'facedet_nano', SHIPPED_CHECKPOINT, *flags),
            *('--data-root', real_data / 'widerface-mini'),
            *('--work-dir', tmp_path),
        )['widerface/hard']

    assert hard('--zoom') == pytest.approx(0.806, abs=0.01)
    assert hard('--test-size', 640) == pytest.approx(0.654, abs=0.01)


def test_the_second_stage_raises_every_ap(real_data, tmp_path):
    nano, small = (
        run_command(
            *('test', '--model', WEIGHTS_DIR / f'{name}.onnx'),
            *('--data-root', real_data / 'widerface-mini'),
            *('--work-dir', tmp_path / name),
        )
        for name in ('facedet_nano', 'facedet_small')
    )
    for subset in 'easy', 'medium', 'hard':
        key = f'widerface/{subset}'
        assert small[key] > nano[key] + 0.01
