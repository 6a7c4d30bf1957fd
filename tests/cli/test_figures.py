"""``compare``, ``heatmap`` and ``data stats``."""

from pathlib import Path

import cv2
import pytest

from mmfacedet.shipped import EXAMPLE_PHOTO, SHIPPED_CHECKPOINT
from tests.commands import run_command, run_failing_command
from tests.custom_datasets import write_image, write_text, write_yolo
from tests.peer_files import paint_cells, write_scrfd, write_yunet

COMPARE = 'compare', 'a.png', '--models', 'yunet.onnx', 'scrfd.onnx'


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite('a.png', paint_cells(64, 160, [(48, 16), (112, 32)]))
    write_yunet(tmp_path / 'yunet.onnx')
    write_scrfd(tmp_path / 'scrfd.onnx')
    write_yolo(tmp_path / 'data/images', tmp_path / 'data/labels')


def test_compare_applies_each_models_settings():
    result = run_command(
        *(*COMPARE, '-o', 'out/figure.SVG', '--names', '$\\bad{$ <b>', 'b'),
        *('--score-threshold', 0.3, 1, '--size', 160),
    )
    assert [tuple(entry.values())[1:] for entry in result['models']] == [
        (160, 0.3, [2]),
        (160, 1, [0]),
    ]
    svg = Path(result['figure']).read_text(encoding='utf-8')
    assert '2 detected' in svg and '0 detected' in svg and '<b>' not in svg


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [
        ([*COMPARE, '-o', 'data/../a.png'], 'would overwrite an input'),
        ([*COMPARE, '-o', 'b.gif'], '.png, .pdf or .svg'),
        ([*COMPARE, '-o', 'b.png', '--names', 'a'], '1 names for 2'),
        ([*COMPARE, '-o', 'b.png', '--size', 64, 64, 64], '3 values for 2'),
        ([*COMPARE, *['x.onnx'] * 7, '-o', 'b.png'], 'up to 8 models'),
        ([*COMPARE, 'x.py', '-o', 'b.png'], 'needs a checkpoint'),
        ([*COMPARE, '-o', 'b.png', '--region', 200, 0, 300, 9], 'no area'),
        (['heatmap', 'a.png', '-o', 'a.png'], 'would overwrite an input'),
        (['heatmap', 'a.png'], 'or --list-layers'),
        (['heatmap', 'a.png', '-o', 'b.png', '--size', 9000], '32 to 2048'),
        (['heatmap', '--list-layers', '--model', 'yunet.onnx'], 'PyTorch'),
        (['data', 'stats', 'data', '-o', 'data/images/b.png'], 'would become'),
        (['data', 'stats', 'data', '--split', 'val'], 'no split val'),
    ],
)
def test_figure_commands_reject_invalid_arguments(arguments, expected, capsys):
    original = Path('a.png').read_bytes()
    assert expected in run_failing_command(capsys, *arguments)
    assert Path('a.png').read_bytes() == original
    assert not list(Path().rglob('b.png'))


@pytest.mark.slow
def test_heatmap_draws_a_listed_layer_of_a_checkpoint():
    layers = run_command('heatmap', '--list-layers')['layers']
    [layer] = [each for each in layers if each['name'] == 'neck:0']
    result = run_command(
        *('heatmap', EXAMPLE_PHOTO, '--checkpoint', SHIPPED_CHECKPOINT),
        *('--layers', 'neck:0', '--method', 'layercam', '-o', 'figure.pdf'),
    )
    assert result['layers'] == [layer]
    [[(low, high)]] = result['ranges']
    assert low == 0 < high
    content = Path('figure.pdf').read_bytes()
    assert content.startswith(b'%PDF') and b'/Type3' not in content


@pytest.mark.slow
def test_data_stats_returns_expected_sizes_and_positions():
    result = run_command(
        'data', 'stats', 'data', '--classes', 0, 1, '-o', 'figure.png'
    )
    assert (result['images'], result['faces']) == (3, 3)
    medians = {key: x['50'] for key, x in result['percentiles'].items()}
    assert medians == pytest.approx(
        {
            'size': 44.721,
            'width': 40,
            'height': 50,
            'aspect_ratio': 0.8,
            'centre_x': 0.2,
            'centre_y': 0.35,
            'faces_per_image': 1,
        }
    )
    assert cv2.imread('figure.png').shape == (1740, 2160, 3)


def test_data_stats_applies_exif_orientation_and_skips_invalid_images():
    write_image(Path('rotated/images/a.jpg'), orientation=6)
    write_text(Path('rotated/labels/a.txt'), '0 0.125 0.875 0.2 0.1\n')
    write_text(Path('rotated/images/b.jpg'), 'not an image')
    write_text(Path('rotated/labels/b.txt'), '0 0.5 0.5 0.2 0.1\n')
    result = run_command('data', 'stats', 'rotated')
    assert (result['faces'], result['skipped_images']) == (1, 1)
    assert result['percentiles']['width']['50'] == 20
    assert result['position_counts'][17][2] == 1
