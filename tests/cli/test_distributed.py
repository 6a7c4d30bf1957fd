"""Two CPU processes over gloo, on the loopback interface."""

import json
import os
import sys

import pytest
import torch

from tests.commands import ROOT, find_free_port, run_program, run_python

# A hook that saves each rank's own weights, and a data set whose second half
# has no faces. Unshuffled, it gives rank 1 none in any step.
PLUGIN = """
import torch
from mmengine.hooks import Hook
from mmfacedet.datasets import WiderFaceDataset
from mmyolo.registry import DATASETS, HOOKS

@HOOKS.register_module()
class SaveRankHook(Hook):
    def after_train(self, runner):
        model = runner.detector
        state = dict(model.named_parameters())
        state.update(model.bbox_head.loss_bbox.state_dict())
        torch.save(state, f'{runner.work_dir}/rank{runner.rank}.pt')

@DATASETS.register_module()
class OddImagesEmptyDataset(WiderFaceDataset):
    def load_records(self):
        records = super().load_records()
        records[1::2] = [
            r._replace(boxes=r.boxes[:0], ignored=r.ignored[:0])
            for r in records[1::2]
        ]
        return records
"""


@pytest.fixture
def env(tmp_path):
    (tmp_path / 'plugin.py').write_text(PLUGIN)
    paths = [str(tmp_path), *os.environ.get('PYTHONPATH', '').split(':')]
    return dict(
        os.environ,
        PYTHON=sys.executable,
        PYTHONPATH=':'.join(paths),
        PORT=str(find_free_port()),
        CUDA_VISIBLE_DEVICES='',
        OMP_NUM_THREADS='1',
    )


@pytest.mark.parametrize('base', ['demo_face', 'gcsem_yolo_n_face'])
def test_dist_train_keeps_weights_equal_when_one_rank_has_no_faces(
    base, toy_root, tmp_path, env
):
    config = tmp_path / 'two.py'
    config.write_text(f"""
_base_ = 'mmfacedet::{base}.py'
custom_imports = dict(imports=['plugin'])
custom_hooks = [*_base_.custom_hooks, dict(type='SaveRankHook')]
train_cfg = dict(max_epochs=1)
train_dataloader = dict(
    batch_size=2,
    num_workers=0,
    sampler=dict(shuffle=False),
    dataset=dict(
        type='OddImagesEmptyDataset',
        pipeline=[
            dict(type='FaceMosaic', size=96, long_side=320, mosaic_prob=0),
            dict(type='PackFaces'),
        ],
    ),
)
val_dataloader = dict(num_workers=0, dataset=dict(indices=2))
""")
    run_program(
        *(ROOT / 'tools/dist_train.sh', config, 2),
        *('--data-root', toy_root, '--work-dir', tmp_path),
        env=env,
        cwd=tmp_path,
        timeout=300,
    )
    ranks = [torch.load(tmp_path / f'rank{rank}.pt') for rank in (0, 1)]
    torch.testing.assert_close(*ranks, rtol=0, atol=0)
    assert torch.load(tmp_path / 'epoch_1.pth')['meta']['iter'] == 4


def test_dist_test_ap_equals_single_process_ap(demo, tmp_path, env):
    model = ['demo_face', demo['checkpoint']]
    # An odd count makes the sampler repeat an image.
    flags = ['--data-root', demo['data'], '--work-dir', tmp_path, '--json']
    flags += ['--cfg-options', 'test_dataloader.dataset.indices=7']
    options = dict(env=env, cwd=tmp_path, timeout=300)
    expected = run_python(ROOT / 'tools/test.py', *model, *flags, **options)
    actual = run_program(
        ROOT / 'tools/dist_test.sh', *model, 2, *flags, **options
    )
    assert json.loads(expected)['widerface/hard'] > 0.5
    assert json.loads(actual) == json.loads(expected)
