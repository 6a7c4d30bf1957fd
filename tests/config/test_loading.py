import pytest

from mmfacedet.config.overrides import parse_options
from mmfacedet.engine import load_config
from mmfacedet.errors import InputError


def write_child_config(tmp_path, text):
    path = tmp_path / 'mine.py'
    path.write_text(f"_base_ = 'mmfacedet::adyolov5_face.py'\n{text}\n")
    return path


@pytest.mark.parametrize(
    'name', ['adyolov5_face', 'adyolov5_face.py', 'configs/adyolov5_face.py']
)
def test_load_config_finds_bundled_name_in_any_directory(
    name, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    cfg = load_config(name)
    assert cfg.model.neck.type == 'GatherDistributeNeck'
    assert cfg.work_dir == 'work_dirs/adyolov5_face'


def test_load_config_rejects_missing_path_with_bundled_name():
    with pytest.raises(InputError, match=r'Shipped: .*adyolov5_face'):
        load_config('mine/adyolov5_face.py')


def test_load_config_sets_data_root_unless_option_overrides():
    cfg = load_config('adyolov5_face', {'val_evaluator.gt_dir': 'gt'}, 'here')
    for split in ('train', 'val', 'test'):
        assert cfg[f'{split}_dataloader'].dataset.data_root == 'here'
    assert cfg.test_evaluator.gt_dir == 'here'
    assert cfg.val_evaluator.gt_dir == 'gt'


def test_adyolov5_config_matches_published_recipe():
    cfg = load_config('adyolov5_face')
    optimizer = cfg.optim_wrapper.optimizer
    final_lr = optimizer.lr * cfg.default_hooks.param_scheduler.lr_factor
    assert (optimizer.type, optimizer.lr) == ('SGD', 0.01)
    assert final_lr == pytest.approx(1e-5)
    assert cfg.train_cfg.max_epochs == 250
    assert cfg.train_dataloader.batch_size == 32
    assert cfg.model.test_cfg.max_per_img is None


@pytest.mark.parametrize(
    'line',
    ['img_scale = (320, 320)', 'max_epochs = 10', 'widen_factor = 0.5 / 2'],
)
def test_load_config_rejects_unused_variable(tmp_path, line):
    with pytest.raises(InputError, match=f'{line.split()[0]} has no effect'):
        load_config(write_child_config(tmp_path, line))


def test_load_config_rejects_variable_as_option():
    with pytest.raises(InputError, match=r'Use train_cfg\.max_epochs'):
        load_config('adyolov5_face', {'max_epochs': 10})


def test_load_config_accepts_used_variable(tmp_path):
    text = 'max_epochs = 77\ntrain_cfg = dict(max_epochs=max_epochs)'
    assert (
        load_config(write_child_config(tmp_path, text)).train_cfg.max_epochs
        == 77
    )


@pytest.mark.parametrize(
    'option, suggestion',
    [
        ('max_epoch=3', 'train_cfg.max_epochs'),
        ('lr=0.5', 'optim_wrapper.optimizer.lr'),
        ('optim_wraper.optimizer.lr=0.5', 'optim_wrapper.optimizer.lr'),
        ('optim_wrapper.optimiser.lr=0.5', 'optim_wrapper.optimizer'),
        (
            'optim_wrapper.optimizer.momentun=0',
            'optim_wrapper.optimizer.momentum',
        ),
        ('train_cfg.max_epoch=3', 'train_cfg.max_epochs'),
        ('train_dataloader.batchsize=2', 'train_dataloader.batch_size'),
        (
            'test_dataloader.dataset.indice=2',
            'test_dataloader.dataset.indices',
        ),
        ('train_dataloader.dataset.pipeline.0.sise=64', r'.*pipeline.0.size'),
        ('model.test_cfg.score_threshold=0.3', 'model.test_cfg.score_thr'),
        ('default_hooks.checkpont.interval=1', 'default_hooks.checkpoint'),
        ('randomness.sead=0', 'randomness.seed'),
        ("neck=dict(_delete_=True, type='AFPN')", 'model.neck'),
    ],
)
def test_load_config_suggests_nearest_key_for_typo(option, suggestion):
    message = f'is not a setting. Did you mean {suggestion}\\?'
    with pytest.raises(InputError, match=message):
        load_config('adyolov5_face', parse_options([option]))


@pytest.mark.parametrize(
    'option, message',
    [
        ("model.neck=dict(_delete_=True, type='AFPN')", 'needs in_channels'),
        ('model.neck=dict(type=AFPN)', 'not a Python literal'),
        ('model.neck.type=AFPM', r'Did you mean AFPN\?'),
        ('model.neck=AFPN', 'expected dict'),
        ('train_cfg.max_epochs.value=3', 'train_cfg.max_epochs'),
        ('train_dataloader.dataset.pipeline.7.size=64', 'pipeline.7'),
    ],
)
def test_load_config_rejects_malformed_option(option, message):
    with pytest.raises(InputError, match=message):
        load_config('adyolov5_face', parse_options([option]))


def test_load_config_accepts_valid_keys_that_config_lacks():
    arguments = [
        'randomness.seed=3',
        'optim_wrapper.clip_grad.max_norm=5',
        'optim_wrapper.accumulative_counts=2',
        'train_dataloader.prefetch_factor=4',
        'test_dataloader.dataset.indices=[1,2]',
        'model.use_syncbn=True',
        'default_hooks.acceleration.graphs=False',
        'visualizer.vis_backends.0.type=TensorboardVisBackend',
        "custom_hooks=[dict(type='EmptyCacheHook', after_iter=True)]",
    ]
    cfg = load_config('adyolov5_face', parse_options(arguments))
    assert cfg.randomness.seed == 3
    assert cfg.optim_wrapper.clip_grad.max_norm == 5
    assert cfg.test_dataloader.dataset.indices == [1, 2]
    assert cfg.custom_hooks == [dict(type='EmptyCacheHook', after_iter=True)]
