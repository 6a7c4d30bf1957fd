from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

from mmfacedet.engine import FaceRunner, load_config
from mmfacedet.engine.hooks.curves import CurvesHook


def runner_for(root, directory, **settings):
    """Three epochs of two steps each, validated after the second and third."""
    settings = {
        'work_dir': str(directory),
        'randomness.seed': 7,
        'train_cfg.max_epochs': 3,
        'train_cfg.val_interval': 2,
        'train_dataloader.dataset.pipeline.0.size': 64,
        'val_dataloader.dataset.indices': 1,
        'default_hooks.checkpoint.interval': 1,
        'default_hooks.checkpoint.max_keep_ckpts': -1,
        'visualizer.name': str(directory),
        **settings,
    }
    return FaceRunner.from_cfg(load_config('demo_face', settings, root))


def saved(path):
    return torch.load(path, weights_only=True)['meta'].get('curves')


def epochs(curve):
    return [epoch for epoch, _ in curve]


@pytest.fixture(scope='module')
def complete(toy_root, tmp_path_factory):
    runner = runner_for(toy_root, tmp_path_factory.mktemp('curves'))
    runner.train()
    return runner


def test_curves_hold_the_logged_values(complete):
    directory = Path(complete.work_dir)
    curves = saved(directory / 'epoch_3.pth')
    assert epochs(curves['losses']['loss_bbox']) == [1, 2, 3]
    assert epochs(curves['scores']['widerface/hard']) == [2, 3]
    logged = complete.message_hub.get_scalar('train/loss').mean(2)
    assert curves['losses']['loss'][-1][1] == pytest.approx(logged)
    assert saved(next(directory.glob('best_*.pth'))) is None
    with Image.open(directory / 'curves.png') as image:
        # The first curve's colour.
        assert (31, 119, 180, 255) in {c for _, c in image.getcolors(2**16)}


def test_a_resumed_run_has_whole_curves(complete, toy_root, tmp_path):
    start = Path(complete.work_dir, 'epoch_2.pth')
    runner_for(toy_root, tmp_path, resume=True, resume_from=str(start)).train()
    curves = saved(tmp_path / 'epoch_3.pth')
    assert epochs(curves['losses']['loss']) == [1, 2, 3]
    assert curves['losses']['loss'][:2] == saved(start)['losses']['loss']
    assert epochs(curves['scores']['widerface/hard']) == [2, 3]
    assert (tmp_path / 'curves.png').is_file()


def test_fine_tuning_starts_new_curves(complete):
    hook = CurvesHook()
    meta = {'curves': saved(Path(complete.work_dir, 'epoch_3.pth'))}
    hook.after_load_checkpoint(SimpleNamespace(_resume=False), {'meta': meta})
    assert hook.history == {'losses': {}, 'scores': {}}


def test_long_epochs_and_an_unwritable_file(tmp_path):
    (tmp_path / 'curves.png').mkdir()
    hook, warnings = CurvesHook(), []
    runner = SimpleNamespace(
        train_dataloader=range(35),
        max_iters=35,
        max_epochs=1,
        work_dir=tmp_path,
        log_dir=tmp_path,
        logger=SimpleNamespace(warning=warnings.append),
    )
    for runner.iter in range(35):
        outputs = {'loss': torch.tensor(runner.iter), 'acc': torch.tensor(1)}
        hook.after_train_iter(runner, runner.iter, None, outputs)
    assert hook.history['losses'] == {
        'loss': [[12 / 35, 5.5], [24 / 35, 17.5], [1, 29]]
    }
    hook.after_train(runner)
    assert 'Could not write' in warnings[0]


def test_tensorboard_gets_losses_and_scores(toy_root, tmp_path):
    events = pytest.importorskip(
        'tensorboard.backend.event_processing.event_accumulator'
    )
    backends = {'visualizer.vis_backends.0.type': 'TensorboardVisBackend'}
    runner = runner_for(toy_root, tmp_path, **backends)
    runner.train()
    runner.visualizer.close()
    [directory] = tmp_path.glob('*/vis_data')
    log = events.EventAccumulator(str(directory)).Reload()
    assert [event.step for event in log.Scalars('loss')] == [2, 4, 6]
    assert [event.step for event in log.Scalars('widerface/hard')] == [2, 3]
