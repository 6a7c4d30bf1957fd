from collections import Counter

import pytest

from mmfacedet.datasets import SqrtSampler


def epoch(count, number, seed=0):
    sampler = SqrtSampler(range(count), seed=seed)
    sampler.set_epoch(number)
    drawn = list(sampler)
    assert len(drawn) == len(sampler)
    return drawn


@pytest.mark.parametrize(('count', 'views'), [(49, 280), (4900, 2800)])
def test_sampler_draws_evenly_with_square_root_epoch_length(count, views):
    drawn = [index for number in range(7) for index in epoch(count, number)]
    assert Counter(drawn) == dict.fromkeys(range(count), 7 * views // count)


def test_sampler_order_depends_only_on_epoch_and_seed():
    assert epoch(49, 3) == epoch(49, 3) != epoch(49, 3, seed=1)


def test_sampler_draws_dense_images_more_often():
    class Scenes(list):
        def get_data_info(self, index):
            faces, ignored = self[index]
            flags = [0] * faces + [1] * ignored
            return dict(instances=[dict(ignore_flag=flag) for flag in flags])

    scenes = Scenes([(0, 0), (1, 99), (4, 0), (100, 0)])
    sampler = SqrtSampler(scenes, crowd_power=0.5, length=28, seed=0)
    assert Counter(sampler) == {0: 2, 1: 2, 2: 4, 3: 20}
