"""A whole resident training run, from configs to checkpoints."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from mmengine.config import Config
from mmengine.logging import print_log
from mmengine.runner import set_random_seed
from mmyolo.registry import DATASETS
from torch import Tensor
from tqdm import tqdm

from mmfacedet.datasets import FaceDataset
from mmfacedet.engine.resident.atlas import AtlasLayout, encode_pyramid
from mmfacedet.engine.resident.batches import BatchPlanner
from mmfacedet.engine.resident.trainer import ResidentTrainer
from mmfacedet.errors import InputError

_WARMUP_STEPS = 250
_FINAL_LR_FACTOR = 0.003
_LOG_INTERVAL = 100
_MAX_WORKER_COUNT = 8


def train_resident(
    configs: Mapping[str, Config],
    step_count: int,
    work_directory: Path,
    device: torch.device,
    use_compile: bool = False,
    distillation_weight: float = 0,
    seed: int = 0,
) -> dict[str, Path]:
    """Train on the first config's data; return each model's checkpoint.

    The other arguments are :class:`ResidentTrainer`'s.
    """
    if step_count < 1:
        raise InputError(f'step_count must be at least 1, not {step_count}')
    paths = {name: work_directory / f'{name}.pth' for name in configs}
    for path in filter(Path.exists, paths.values()):
        raise InputError(f'{path} exists. Choose another work directory.')
    first_cfg = next(iter(configs.values()))
    loader = first_cfg.train_dataloader
    step_types = [step.type for step in loader.dataset.pipeline]
    if step_types != ['TileMosaic', 'PackFaces']:
        raise InputError(
            f'{first_cfg.filename}: resident training needs the pipeline '
            f'TileMosaic, PackFaces, not {", ".join(step_types)}'
        )
    work_directory.mkdir(parents=True, exist_ok=True)
    set_random_seed(seed)
    dataset = DATASETS.build(dict(loader.dataset, cache_gb=0))
    planner = BatchPlanner(
        dataset, dataset.pipeline.transforms[0].planner, loader.batch_size
    )
    trainer = ResidentTrainer(
        configs, device, use_compile, distillation_weight
    )
    atlas = load_atlas(dataset, planner.layout, device)
    worker_count = min((os.cpu_count() or 1) - 1, _MAX_WORKER_COUNT)
    batches = planner.start_workers(worker_count)
    trainer.run_step(atlas, next(batches), 0)  # Only a forward pass.
    for step in tqdm(range(1, step_count + 1), 'Training'):
        lr_factor = get_lr_factor(step, (step - 1) / step_count)
        trainer.run_step(atlas, next(batches), lr_factor)
        if not step % _LOG_INTERVAL or step == step_count:
            print_log(f'Step {step}: {trainer.format_losses()}', 'current')
    for name, path in paths.items():
        trainer.save_checkpoint(name, path)
    return paths


def get_lr_factor(step: int, progress: float) -> float:
    """Warm up by ``step``, and decay linearly as ``progress`` goes to 1."""
    warmup = min(max(step / _WARMUP_STEPS, 5 * progress), 1)
    return warmup * max(1 - progress, _FINAL_LR_FACTOR)


def load_atlas(
    dataset: FaceDataset, layout: AtlasLayout, device: torch.device
) -> Tensor:
    """Decode every image into one (bytes,) uint8 tensor on ``device``."""
    if device.type == 'cuda':
        free_bytes = torch.cuda.mem_get_info(device)[0]
        if layout.byte_count > free_bytes:
            raise InputError(
                f'The images need {layout.byte_count / 2**30:.1f} GiB on the '
                f'GPU, and {free_bytes / 2**30:.1f} GiB are free. Use fewer '
                'or smaller images, or `mmfacedet train`.'
            )
    atlas = torch.empty(layout.byte_count, dtype=torch.uint8, device=device)

    def load_image(index: int) -> None:
        pyramid = torch.from_numpy(encode_pyramid(dataset.images[index]))
        atlas[layout.offsets[index, 0] :][: len(pyramid)] = pyramid

    count = len(layout.offsets)
    with ThreadPoolExecutor(os.cpu_count()) as executor:
        list(tqdm(executor.map(load_image, range(count)), 'Decoding', count))
    return atlas
