import itertools

import torch

from mmfacedet.models.task_modules.sort_keys import pack_sort_keys


def test_pack_sort_keys_orders_by_group_then_value(device):
    values = [-torch.inf, -3e38, -1.0000001, -1, -1e-30, 0, 1e-30, 1, 3e38]
    pairs = list(itertools.product([0, 1, 70_000], values))
    groups, values = (
        torch.tensor(column, device=device)
        for column in zip(*pairs, strict=True)
    )
    assert (pack_sort_keys(groups, values).diff() > 0).all()
    zeros = pack_sort_keys(groups[:2], values.new_tensor([-0.0, 0.0]))
    assert zeros.tolist() == [0, 0]
