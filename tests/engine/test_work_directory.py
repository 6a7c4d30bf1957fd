"""``train``, ``test`` and ``demo`` replace only the files that they wrote."""

import shutil
from pathlib import Path

import pytest

from mmfacedet.engine import load_config, work_directory
from mmfacedet.shipped import SHIPPED_CHECKPOINT
from tests.commands import run_command, run_failing_command

pytestmark = pytest.mark.usefixtures('fast_runner')
CONFIG = """_base_ = 'mmfacedet::demo_face.py'
train_dataloader = dict(batch_size=2, dataset=dict(indices=2))
train_cfg = dict(max_epochs=1)
val_dataloader = dict(dataset=dict(indices=1))
test_dataloader = val_dataloader
default_hooks = dict(checkpoint=dict(interval=1, max_keep_ckpts=1))
"""


@pytest.fixture
def train_command(toy_root, tmp_path):
    config = tmp_path / 'mine.py'
    config.write_text(CONFIG, 'utf-8')
    return ['train', config, '--data-root', toy_root, '--work-dir']


def test_train_and_test_keep_users_files(train_command, tmp_path):
    for name in 'curves.png', 'last_checkpoint':
        (tmp_path / name).write_text('mine')
    report = run_command(*train_command, tmp_path)
    copies = [
        shutil.copy(report['last'], tmp_path / name)
        for name in ('best_mine_epoch_1.pth', 'epoch_0.pth')
    ]
    longer = '--cfg-options', 'train_cfg.max_epochs=2'
    report = run_command(*train_command, tmp_path, '--resume', *longer)
    run_command('test', *train_command[1:], tmp_path, report['last'])

    assert (tmp_path / 'mine.py').read_text() == CONFIG
    assert (tmp_path / 'curves.png').read_text() == 'mine'
    [pointer] = tmp_path.glob('previous_*/last_checkpoint')
    assert pointer.read_text() == 'mine'
    assert all(Path(copy).exists() for copy in copies)
    assert not (tmp_path / 'epoch_1.pth').exists()
    assert len(list(tmp_path.glob('*/curves.png'))) == 2
    assert len(list(tmp_path.glob('*/mine.py'))) == 3


def test_train_replaces_saved_config_until_user_edits_it(
    train_command, tmp_path
):
    saved = tmp_path / 'run/mine.py'
    for seed in 1, 2:
        option = '--cfg-options', f'randomness.seed={seed}'
        report = run_command(*train_command, saved.parent, *option)
    run_command('test', *train_command[1:], saved.parent, report['last'])
    assert load_config(saved).randomness.seed == 2
    edited = saved.read_text('utf-8') + '# A note.\n'
    saved.write_text(edited, 'utf-8')
    run_command(*train_command, saved.parent)
    assert saved.read_text('utf-8') == edited


def test_train_stops_if_another_run_holds_directory(
    train_command, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(work_directory, 'LOCK_TIMEOUT_SECONDS', 0)
    checkpoint = tmp_path / 'run/epoch_1.pth'
    with work_directory.lock_work_directory(checkpoint.parent):
        checkpoint.write_text('live')
        message = run_failing_command(
            capsys, *train_command, checkpoint.parent
        )
    assert 'another run is training' in message
    assert checkpoint.read_text() == 'live'
    assert not (checkpoint.parent / 'mine.py').exists()


def test_create_log_directory_differs_within_one_second(tmp_path):
    names = [work_directory.create_log_directory(tmp_path, 't') for _ in 'abc']
    assert names == ['t', 't_2', 't_3']


def test_show_dir_replaces_photos_only_with_overwrite(
    toy_root, tmp_path, capsys
):
    root = shutil.copytree(toy_root, tmp_path / 'data')
    photo = root / 'WIDER_val/images/0--Crowd/0_Crowd_val_0.jpg'
    original = photo.read_bytes()
    command = [
        *('test', 'facedet_nano', SHIPPED_CHECKPOINT, '--data-root', root),
        *('--work-dir', tmp_path / 'run', '--show-dir', photo.parent),
        *('--cfg-options', 'test_dataloader.dataset.indices=1'),
        'test_dataloader.num_workers=0',
    ]
    assert f'{photo} was not written by' in run_failing_command(
        capsys, *command
    )
    assert photo.read_bytes() == original
    run_command(*command, '--overwrite')
    assert photo.read_bytes() != original
    run_command(*command)


def test_demo_stops_before_writing_if_users_file_conflicts(tmp_path, capsys):
    (tmp_path / 'trained.png').write_text('mine')
    assert '--overwrite' in run_failing_command(
        capsys, 'demo', '--work-dir', tmp_path
    )
    assert [path.name for path in tmp_path.iterdir()] == ['trained.png']
