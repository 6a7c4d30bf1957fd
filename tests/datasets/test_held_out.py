import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.datasets.held_out import hold_out, select_part
from mmfacedet.errors import InputError
from tests.tiny_sets import make_record

NAMES = [f'{number}.jpg' for number in range(1000)]


def select_names(names, *args):
    return {r.name for r in select_part(list(map(make_record, names)), *args)}


def test_select_part_is_independent_of_other_images():
    held_out, rest = (
        select_names(NAMES, 'held_out', 0.2),
        select_names(NAMES, 'rest', 0.2),
    )
    assert sorted([*held_out, *rest]) == sorted(NAMES)
    assert 160 < len(held_out) < 240
    assert select_names(NAMES[:300], 'held_out', 0.2) == held_out & set(
        NAMES[:300]
    )
    assert select_names(NAMES, 'held_out', 0.2, 1) != held_out


@pytest.mark.parametrize(
    ('args', 'message'),
    [
        (('val',), 'held_out or rest'),
        (('rest', 5), r'in \[0, 1\]'),
        (('held_out', 0), 'leaves none'),
    ],
)
def test_select_part_raises_on_invalid_arguments(args, message):
    with pytest.raises(InputError, match=message):
        select_names(NAMES, *args)


@given(st.integers(2, 200), st.floats(0.01, 0.99), st.integers(0, 9))
def test_hold_out_leaves_neither_side_empty(count, fraction, seed):
    held_out = hold_out(NAMES[:count], fraction, seed)
    assert 0 < len(held_out) < count
    assert abs(len(held_out) - fraction * count) < 1
    assert held_out == hold_out(reversed(NAMES[:count]), fraction, seed)


@pytest.mark.parametrize('seed', range(5))
def test_hold_out_measures_share_in_images_given_image_counts(seed):
    counts = dict.fromkeys(NAMES[:4], 15) | dict.fromkeys(NAMES[4:44], 1)
    held_out = hold_out(counts, 0.2, seed, counts)
    assert sum(counts[name] for name in held_out) == 20
