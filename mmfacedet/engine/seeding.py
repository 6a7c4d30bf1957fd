"""Makes augmentation a function of the seed, the epoch and the sample."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from mmengine.runner import Runner
from torch.utils.data import DataLoader, get_worker_info


@dataclass
class _SeededBatch:
    """Sample indices that seed the generators as the loader iterates them.

    The seed travels with the batch, because a persistent worker knows neither
    the epoch nor whether the run was resumed.
    """

    indices: list[int]
    entropy: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        sequence = np.random.SeedSequence(self.entropy)
        seeds = sequence.generate_state(len(self.indices)).tolist()
        for index, seed in zip(self.indices, seeds, strict=True):
            random.seed(seed)
            np.random.seed(seed)
            # The main process's torch generator belongs to the model.
            if get_worker_info():
                torch.default_generator.manual_seed(seed)
            yield index


class _SeededBatchSampler:
    def __init__(self, loader: DataLoader, runner: Runner) -> None:
        self.batch_sampler = loader.batch_sampler or []
        # DistSamplerSeedHook sets the epoch through this attribute.
        self.sampler = getattr(self.batch_sampler, 'sampler', None)
        self.runner = runner

    def __len__(self) -> int:
        return len(self.batch_sampler)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[_SeededBatch]:
        entropy = self.runner.seed, self.runner.epoch, self.runner.rank
        for batch_index, indices in enumerate(self.batch_sampler):
            yield _SeededBatch(list(indices), (*entropy, batch_index))


def seed_each_sample(loader: DataLoader, runner: Runner) -> None:
    """Make the samples independent of the worker count and of resuming."""
    # DataLoader rejects an assignment to batch_sampler after construction.
    vars(loader)['batch_sampler'] = _SeededBatchSampler(loader, runner)
    # Starting workers draws a number, which must not shift the model's.
    loader.generator = torch.Generator()
