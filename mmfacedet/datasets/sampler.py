"""Epochs whose length suits few images as it does many."""

import math
from collections.abc import Iterator

import numpy as np
from mmengine.dataset import BaseDataset, DefaultSampler
from mmyolo.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class SqrtSampler(DefaultSampler):
    """Draws ``views`` times the root of the image count in each epoch.

    One pass over 50 images is too few steps to learn from, and ten passes over
    5,000 are too many for a CPU. Epochs are slices of one endless run of
    shuffled passes, so no image is drawn less than the others.

    Args:
        views: With 40, an epoch is one pass over 1,600 images.
        crowd_power: A pass holds each image as often as its face count to
            this power, rounded, and at least once. A crop shows a portrait's
            whole face, but only a few of a crowd's.
        length: An epoch's images, in place of those that ``views`` gives.
        seed: Set by the runner.
    """

    def __init__(
        self,
        dataset: BaseDataset,
        views: float = 40,
        crowd_power: float = 0,
        length: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(dataset, seed=seed)
        epoch_length = length or views * math.sqrt(len(dataset))
        self.num_samples = math.ceil(epoch_length / self.world_size)
        self.total_size = self.num_samples * self.world_size
        self.pool = np.arange(len(dataset))
        if crowd_power:
            faces = [
                sum(not face['ignore_flag'] for face in info['instances'])
                for info in map(dataset.get_data_info, self.pool)
            ]
            repeats = np.power(faces, crowd_power).round()
            self.pool = self.pool.repeat(repeats.clip(1).astype(int))

    def __iter__(self) -> Iterator[int]:
        count = len(self.pool)
        first, offset = divmod(self.epoch * self.total_size, count)
        end = offset + self.total_size
        passes = [
            np.random.default_rng([self.seed, first + n]).permutation(count)
            for n in range(math.ceil(end / count))
        ]
        drawn = self.pool[np.concatenate(passes)[offset:end]]
        return iter(drawn[self.rank :: self.world_size].tolist())
