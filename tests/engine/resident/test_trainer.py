import copy

import numpy as np
import pytest
import torch

from mmfacedet.checkpoint.files import read_checkpoint
from mmfacedet.datasets.transforms.tile_planner import TilePlanner
from mmfacedet.engine import MuonAdamW, load_config
from mmfacedet.engine.resident.atlas import render_views
from mmfacedet.engine.resident.batches import BatchPlanner
from mmfacedet.engine.resident.train import (
    get_lr_factor,
    load_atlas,
    train_resident,
)
from mmfacedet.engine.resident.trainer import ResidentTrainer
from mmfacedet.errors import InputError
from tests.painted_faces import PaintedFaces

SIZE, BATCH_SIZE = 128, 4


def load_small_config(name='facedet_nano_mixture'):
    cfg = load_config(name, {'train_dataloader.batch_size': BATCH_SIZE})
    cfg.train_dataloader.dataset.pipeline[0].size = SIZE
    cfg.model.data_preprocessor.batch_augments = None
    return cfg


def plan_batches(count, device):
    np.random.seed(0)
    torch.manual_seed(0)
    source = PaintedFaces()
    planner = BatchPlanner(source, TilePlanner(size=SIZE), BATCH_SIZE)
    atlas = load_atlas(source, planner.layout, device)
    return atlas, [planner.plan_batch() for _ in range(count)]


def flatten_parameters(detector):
    return torch.cat([p.detach().flatten() for p in detector.parameters()])


def test_run_step_updates_as_a_plain_training_step_does(device):
    device = torch.device(device)
    atlas, batches = plan_batches(3, device)
    cfg = load_small_config()
    cfg.optim_wrapper.optimizer.update(lr=1e-4, weight_decay=0)
    trainer = ResidentTrainer({'nano': cfg}, device)
    actual = trainer.models['nano'].detector
    expected, initial = copy.deepcopy(actual), flatten_parameters(actual)
    optimizer = MuonAdamW(expected.parameters(), 1e-4, (0.9, 0.99), 1e-8, 0)
    for batch in batches:
        trainer.run_step(atlas, batch, 1)
    for batch in batches[:-1]:
        arrays = (torch.tensor(a).to(device) for a in batch.tile_arrays)
        data = dict(
            inputs=render_views(atlas, *arrays).permute(0, 3, 1, 2),
            data_samples=dict(
                bboxes_labels=torch.tensor(batch.gt_rows),
                ignored_bboxes_labels=torch.tensor(batch.ignored_rows),
            ),
        )
        data = expected.data_preprocessor(data, True)
        with torch.autocast('cuda', torch.bfloat16, device.type == 'cuda'):
            losses = expected(**data, mode='loss')
        optimizer.zero_grad()
        sum(losses.values()).backward()
        optimizer.step()
    assert trainer.step_count == 2
    steps = [flatten_parameters(m) - initial for m in (actual, expected)]
    min_similarity = 0.999 if device.type == 'cpu' else 0.7  # In bfloat16.
    assert torch.cosine_similarity(*steps, 0) > min_similarity
    assert steps[0].norm().item() == pytest.approx(
        steps[1].norm().item(), 0.05
    )


def test_distillation_adds_losses_to_the_later_models_only(device):
    device = torch.device(device)
    atlas, batches = plan_batches(2, device)
    configs = dict(teacher=load_small_config(), student=load_small_config())
    trainer = ResidentTrainer(configs, device, distillation_weight=1)
    for batch in batches:
        trainer.run_step(atlas, batch, 1)
    assert trainer.losses['student']['loss_distill_cls'] > 0
    assert trainer.format_losses().count('loss_distill_cls') == 1


def test_distillation_rejects_another_head():
    configs = dict(
        teacher=load_small_config('adyolov5_face_mixture'),
        student=load_small_config(),
    )
    with pytest.raises(InputError, match='teacher: distillation needs'):
        ResidentTrainer(configs, torch.device('cpu'), distillation_weight=1)


def test_get_lr_factor_warms_up_then_decays():
    assert get_lr_factor(125, 0.01) == pytest.approx(0.495)
    assert get_lr_factor(5000, 0.5) == pytest.approx(0.5)
    assert get_lr_factor(10, 0.2) == pytest.approx(0.8)


def test_train_resident_writes_checkpoint_and_never_overwrites(
    toy_root, tmp_path, device
):
    cfg = load_small_config()
    cfg.train_dataloader.dataset = dict(
        type='WiderFaceDataset',
        data_root=str(toy_root),
        pipeline=cfg.train_dataloader.dataset.pipeline,
    )
    arguments = {'nano': cfg}, 3, tmp_path, torch.device(device)
    checkpoint = read_checkpoint(train_resident(*arguments)['nano'])
    assert checkpoint['meta']['iter'] == 3
    assert checkpoint['meta']['model_config']['neck'] == cfg.model.neck
    assert all(x.isfinite().all() for x in checkpoint['state_dict'].values())
    with pytest.raises(InputError, match='exists'):
        train_resident(*arguments)
