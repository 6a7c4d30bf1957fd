import contextlib
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from mmyolo.registry import MODELS

from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.checkpoint.loading import load_detector
from mmfacedet.cli import main
from mmfacedet.engine import FaceRunner, load_config
from tests.commands import ROOT, run_command, run_failing_command

pytestmark = pytest.mark.usefixtures('fast_runner')


def build_arguments(root, work_dir, *options):
    """Three epochs of two steps each, validated every second one."""
    return [
        *('train', 'demo_face', '--data-root', root, '--work-dir', work_dir),
        '--cfg-options',
        'train_cfg.max_epochs=3',
        'train_cfg.val_interval=2',
        'train_dataloader.dataset.pipeline.0.size=64',
        'val_dataloader.dataset.indices=1',
        'default_hooks.checkpoint.interval=1',
        'default_hooks.checkpoint.max_keep_ckpts=1',
        *options,
    ]


def state(path):
    checkpoint = torch.load(path, weights_only=True)
    return (
        checkpoint['state_dict'],
        checkpoint['ema_state_dict'],
        checkpoint['optimizer']['state'],
        [group['lr'] for group in checkpoint['optimizer']['param_groups']],
    )


def list_checkpoint_names(directory):
    return sorted(path.name for path in Path(directory).glob('*.pth'))


@pytest.fixture(scope='module', autouse=True)
def on_cpu():
    """Only a CPU repeats a run bit for bit."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmengine.device.utils.DEVICE', 'cpu')
        patch.setenv('CUDA_VISIBLE_DEVICES', '')
        yield


@pytest.fixture(scope='module')
def uninterrupted_run(toy_root, tmp_path_factory):
    """The report of a run that nothing interrupted."""
    directory = tmp_path_factory.mktemp('whole')
    return run_command(
        *build_arguments(toy_root, directory, 'randomness.seed=7')
    )


def test_train_writes_plain_versioned_checkpoints(uninterrupted_run):
    last = torch.load(uninterrupted_run['last'], weights_only=True)
    best = torch.load(uninterrupted_run['best'], weights_only=True)
    assert last['meta']['mmfacedet_format'] == 2
    assert best['meta']['mmfacedet_format'] == 2
    assert (last['meta']['epoch'], last['meta']['iter']) == (3, 6)
    assert last['ema_state_dict']['steps'] == 6
    assert 'optimizer' not in best
    assert Path(uninterrupted_run['best']).name.startswith(
        'best_widerface_hard_epoch'
    )
    assert len(list_checkpoint_names(uninterrupted_run['work_dir'])) == 2
    pointer = Path(uninterrupted_run['work_dir'], 'last_checkpoint')
    assert pointer.read_text() == uninterrupted_run['last']


# The run renames a file nine times or more; these cover each kind of moment.
@pytest.mark.parametrize('renames', range(7))
def test_resume_is_exact_after_interrupt_during_save(
    toy_root, tmp_path, uninterrupted_run, renames
):
    replace, done = Path.replace, []

    def interrupt_rename(source, target):
        if target.suffix != '.pth' and target.name != 'last_checkpoint':
            return replace(source, target)
        if len(done) == renames:
            source.write_bytes(b'half a file')
            raise KeyboardInterrupt
        done.append(replace(source, target))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, 'replace', interrupt_rename)
        command = build_arguments(toy_root, tmp_path, 'randomness.seed=7')
        assert main([*map(str, command)]) == 130
    # A checkpoint knows its seed, so only a fresh start is told it again.
    seed = [] if renames else ['randomness.seed=7']
    resumed = run_command(
        *build_arguments(toy_root, tmp_path, *seed), '--resume'
    )

    torch.testing.assert_close(
        state(resumed['last']),
        state(uninterrupted_run['last']),
        rtol=0,
        atol=0,
    )
    assert list_checkpoint_names(tmp_path) == list_checkpoint_names(
        uninterrupted_run['work_dir']
    )


def test_resume_continues_from_format_1(
    toy_root, tmp_path, uninterrupted_run, capsys
):
    checkpoint = torch.load(uninterrupted_run['last'], weights_only=True)
    assert checkpoint['meta'].pop('model_config')['type'] == 'YOLOFaceDetector'
    checkpoint['meta']['mmfacedet_format'] = 1
    torch.save(checkpoint, tmp_path / 'epoch_3.pth')
    resumed = run_command(
        *build_arguments(toy_root, tmp_path, 'train_cfg.max_epochs=4'),
        '--resume',
    )
    assert state(resumed['last'])[1]['steps'] == 8
    assert not load_detector(None, resumed['last']).training

    console = capsys.readouterr().err
    (log_path,) = tmp_path.glob('*/*.log')
    assert 'resumed epoch: 3' in console
    assert len(console.splitlines()) < 40
    for heading in 'System environment', 'Config:', 'Hooks will be executed':
        assert heading in log_path.read_text()
        assert heading not in console


def test_resume_continues_after_sigkill(toy_root, tmp_path):
    command = build_arguments(toy_root, tmp_path, 'train_cfg.max_epochs=500')
    with subprocess.Popen(
        [sys.executable, ROOT / 'tools/train.py', *command[1:]],
        stdout=subprocess.DEVNULL,
    ) as process:
        while not (tmp_path / 'last_checkpoint').exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    epoch = max(int(p.stem[6:]) for p in tmp_path.glob('epoch_*.pth')) + 1
    resumed = run_command(
        *command, f'train_cfg.max_epochs={epoch}', '--resume'
    )
    assert state(resumed['last'])[1]['steps'] == 2 * epoch


def test_train_archives_checkpoints_of_previous_run(
    toy_root, tmp_path, uninterrupted_run
):
    directory = shutil.copytree(
        uninterrupted_run['work_dir'], tmp_path / 'run'
    )
    run_command(
        *build_arguments(toy_root, directory, 'train_cfg.max_epochs=1')
    )
    (archive,) = directory.glob('previous_*')
    assert list_checkpoint_names(archive) == list_checkpoint_names(
        uninterrupted_run['work_dir']
    )
    assert list_checkpoint_names(directory)[-1] == 'epoch_1.pth'


def test_resume_does_not_execute_config_text(
    toy_root, tmp_path, uninterrupted_run
):
    checkpoint = torch.load(uninterrupted_run['last'], weights_only=True)
    text = f'open({str(tmp_path / "marker")!r}, "w")'
    checkpoint['meta'].update(config=text, cfg=text)
    torch.save(checkpoint, tmp_path / 'given.pth')
    command = build_arguments(
        toy_root, tmp_path / 'run', 'train_cfg.max_epochs=4'
    )
    resumed = run_command(*command, '--resume', tmp_path / 'given.pth')
    assert state(resumed['last'])[1]['steps'] == 8
    assert not (tmp_path / 'marker').exists()


def test_resume_rejects_weights_only_checkpoint(
    toy_root, tmp_path, uninterrupted_run, capsys
):
    command = [
        *build_arguments(toy_root, tmp_path),
        '--resume',
        uninterrupted_run['best'],
    ]
    assert 'load_from=' in run_failing_command(capsys, *command)


def test_load_checkpoint_loads_backbone_from_coco_weights(tmp_path):
    coco = tmp_path / 'coco.py'
    coco.write_text(
        "_base_ = 'mmyolo::yolov5/yolov5_s-v61_syncbn_8xb16-300e_coco.py'"
    )
    weights = MODELS.build(load_config(coco).model).state_dict()
    torch.save(dict(state_dict=weights), tmp_path / 'coco.pth')
    cfg = load_config('adyolov5_face', {'work_dir': str(tmp_path)})
    runner = FaceRunner.from_cfg(cfg)
    runner.call_hook('before_run')
    runner.load_checkpoint(str(tmp_path / 'coco.pth'))
    (ema,) = (h.ema_model for h in runner.hooks if hasattr(h, 'ema_model'))
    for model in (runner.model, ema.module):
        for name, tensor in model.backbone.state_dict().items():
            assert torch.equal(tensor, weights[f'backbone.{name}'])


def test_train_saves_nothing_if_loss_diverges(toy_root, tmp_path, capsys):
    command = build_arguments(
        toy_root,
        tmp_path,
        'optim_wrapper.optimizer.lr=1e30',
        'train_dataloader.batch_size=2',
    )
    assert 'The loss is not finite in epoch 1' in run_failing_command(
        capsys, *command
    )
    assert list_checkpoint_names(tmp_path) == []


def test_train_fails_early_without_ground_truth(toy_root, tmp_path, capsys):
    root = shutil.copytree(toy_root, tmp_path / 'data')
    (root / 'eval_tools/ground_truth/wider_hard_val.mat').unlink()
    message = run_failing_command(capsys, *build_arguments(root, tmp_path))
    assert 'wider_hard_val.mat' in message
    assert 'http://' in message
    assert list_checkpoint_names(tmp_path) == []


def test_train_amp_runs_in_half_precision_with_workers(
    toy_root, tmp_path, device
):
    dtypes = set()

    def record_dtype(module, inputs, output):
        if module.training and isinstance(module, torch.nn.Conv2d):
            dtypes.add((output.device.type, output.element_size()))

    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr('mmengine.device.utils.DEVICE', device)
        stack.enter_context(
            torch.nn.modules.module.register_module_forward_hook(record_dtype)
        )
        command = build_arguments(
            toy_root, tmp_path, 'train_dataloader.num_workers=1'
        )
        report = run_command(*command, '--amp')
    assert dtypes == {(device, 2)}
    assert read_checkpoint(report['last'])['meta']['iter'] == 6
