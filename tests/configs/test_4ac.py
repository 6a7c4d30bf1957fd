import functools

import pytest

import mmfacedet.models.backbones.multires_darknet
import mmfacedet.models.necks.multires_pafpn  # noqa: F401
from mmfacedet.engine import load_config
from mmfacedet.models import fold
from mmfacedet.models.complexity import measure_complexity
from mmfacedet.models.necks.afpn import MODELS

# Name: levels, C3MultiRes layers, ASFF layers.
ROWS = {
    '4ac_baseline': (3, 0, 0),
    '4ac_small_layer': (4, 0, 0),
    '4ac_afpn': (3, 0, 5),
    '4ac_multires': (3, 8, 0),
    '4ac_afpn_small_layer': (4, 0, 9),
    '4ac_yolov5_face': (4, 13, 9),
}
config = functools.cache(load_config)


@functools.cache
def summary(name):
    """The layer types, and the folded size for a small non-square image."""
    model = fold(MODELS.build(config(name).model))
    type_names = [type(module).__name__ for module in model.modules()]
    return type_names, measure_complexity(model, 96, 128)


def change(name, figure):
    sizes = summary(name)[1], summary('4ac_baseline')[1]
    actual, baseline = (getattr(size, figure) for size in sizes)
    return 100 * (actual / baseline - 1)


def test_baseline_size_matches_paper():
    size = summary('4ac_baseline')[1]
    assert size.parameters == pytest.approx(7.013e6, abs=500)
    # The paper counts multiply-accumulates at 480x640.
    assert size.gflops * 5**2 / 2 == pytest.approx(5.909, abs=0.005)


@pytest.mark.parametrize(
    ('name', 'figure', 'paper'),
    [
        ('4ac_afpn', 'parameters', -9.8),
        ('4ac_multires', 'parameters', -7.4),
        ('4ac_yolov5_face', 'parameters', -3.1),
        ('4ac_afpn', 'gflops', -5.2),
        ('4ac_multires', 'gflops', -8.4),
    ],
)
def test_ablation_size_changes_match_paper(name, figure, paper):
    assert change(name, figure) == pytest.approx(paper, abs=0.25)


@pytest.mark.parametrize('name', ROWS)
def test_ablation_configs_have_expected_modules_and_recipe(name):
    cfg, type_names = config(name), summary(name)[0]
    head = cfg.model.bbox_head
    levels = len(head.prior_generator.base_sizes)
    assert (
        levels,
        type_names.count('C3MultiRes'),
        type_names.count('ASFF'),
    ) == ROWS[name]
    assert len(head.obj_level_weights) == levels
    assert cfg.train_cfg.max_epochs == 250
    assert cfg.train_dataloader.batch_size == 16
    assert cfg.train_dataloader.dataset.pipeline[0].size == 640
