import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou

from mmfacedet.models.task_modules.neighbours import find_nearest_neighbours


@given(st.integers(0, 10_000), st.integers(1, 60))
def test_find_nearest_neighbours_matches_all_pairs_search(seed, count):
    rng = torch.Generator().manual_seed(seed)
    centres = torch.rand(count, 2, generator=rng).double() * 80
    halves = torch.rand(count, 2, generator=rng).double() ** 3 * 30 + 1
    images = torch.randint(3, (count,), generator=rng)
    boxes = torch.cat((centres - halves, centres + halves), 1)
    expanded = torch.cat((centres - 1.5 * halves, centres + 1.5 * halves), 1)
    overlaps = box_iou(expanded, expanded) * (images[:, None] == images)
    overlaps = torch.nn.functional.pad(overlaps.fill_diagonal_(0), (0, 3))

    table = find_nearest_neighbours(boxes, images, 3)

    # Index -1 reads the padding, which is 0.
    actual = overlaps[torch.arange(count)[:, None], table]
    torch.testing.assert_close(actual, overlaps.topk(3).values)
    assert torch.equal(table >= 0, actual > 0)
