import json
from pathlib import Path

import pytest
import torch

from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.engine import FaceCheckpointHook, load_config
from mmfacedet.engine.study import cost
from mmfacedet.engine.study.runs import ConfigRuns
from tests.commands import run_command, run_failing_command

OPTIONS = (
    'train_cfg.max_epochs=2',
    'train_dataloader.num_workers=0',
    'train_dataloader.dataset.indices=2',
    'train_dataloader.dataset.pipeline.0.size=64',
    'test_dataloader.num_workers=0',
    'test_dataloader.dataset.indices=1',
    'test_dataloader.dataset.pipeline.1.long_side=64',
)


@pytest.mark.slow
@pytest.mark.usefixtures('fast_runner')
def test_study_resumes_and_reuses_runs(toy_root, tmp_path, monkeypatch):
    def run_study(*arguments):
        return run_command(
            *('study', *arguments, '--short', '--width', 0.125),
            *('--data-root', toy_root, '--work-dir', tmp_path),
            *('--cfg-options', *OPTIONS),
        )

    def record_epoch(hook, runner):
        if interruptions and runner.epoch == 1:
            raise interruptions.pop()
        epochs.append((runner.seed, runner.epoch))

    epochs, interruptions = [], [RuntimeError('interrupted')]
    monkeypatch.setattr(cost, 'INPUT_SIDE', 64)
    monkeypatch.setattr(FaceCheckpointHook, 'before_train_epoch', record_epoch)
    with pytest.raises(RuntimeError, match='interrupted'):
        run_study('yolov5_s_face', '--seeds', 1)
    # With the short recipe, these two configs are equal.
    report = run_study('yolov5_s_face', '4ac_baseline', '--seeds', 2)
    assert epochs == [(0, 0), (0, 1), (1, 0), (1, 1)]
    first, second = report['rows']
    assert first['seeds'] == second['seeds'] == [0, 1]
    assert second['metrics']['widerface/hard']['difference'] == 0
    stems = [
        read_checkpoint(f'{first["directory"]}/seed_{seed}/epoch_2.pth')[
            'state_dict'
        ]['backbone.stem.conv.weight']
        for seed in (0, 1)
    ]
    assert len(stems[0]) == 8
    assert not torch.equal(*stems)

    [path] = Path(first['directory']).glob('seed_1/scores-*.json')
    path.write_text(json.dumps({'widerface/hard': 0.75}))
    report = run_study(
        '4ac_baseline', '4ac_afpn', '--seeds', 2, '--table-only'
    )
    first, second = report['rows']
    assert first['metrics']['widerface/hard']['values'][1] == 0.75
    assert second['seeds'] == []
    assert '| 4ac_afpn | 0 | - |' in Path(report['files']['md']).read_text()


@pytest.mark.slow
def test_config_runs_reuse_only_results_of_equal_settings(tmp_path):
    cfg = load_config('yolov5_s_face')
    original = ConfigRuns('a', cfg, tmp_path)
    directory = original.get_run_directory(0)
    directory.mkdir(parents=True)
    original._get_score_path(0).write_text('{"hard": 0.5}')
    for key, reuses_weights, scores in (
        ('train_dataloader.num_workers', True, {'hard': 0.5}),
        ('model.test_cfg.nms_pre', True, None),
        ('train_cfg.max_epochs', False, None),
    ):
        cfg.merge_from_dict({key: 3})
        changed = ConfigRuns('a', cfg, tmp_path)
        assert (changed.get_run_directory(0) == directory) == reuses_weights
        assert changed.read_scores(0) == scores


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['--seeds', 0], '--seeds must be at least 1'),
        (['--width', 'nan'], '--width must be above 0'),
        (['--name', '../table'], '--name takes a file stem'),
        (['demo_face.py'], 'would both be the row demo_face'),
    ],
)
def test_study_rejects_invalid_arguments(arguments, message, capsys):
    assert message in run_failing_command(
        capsys, 'study', 'demo_face', *arguments
    )
