from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.inference.counting import CountRow, compute_steady_counts


def compute_counts(counts, rate):
    frames = [CountRow(i, i / rate, count) for i, count in enumerate(counts)]
    return [row.face_count for row in compute_steady_counts(frames)]


@given(st.integers(10, 60), st.integers(0, 59), st.sampled_from([0, 9]))
def test_compute_steady_counts_ignores_any_one_frame(length, index, noise):
    counts = [2] * length
    counts[index % length] = noise
    assert set(compute_counts(counts, 10)) == {2}


def test_compute_steady_counts_follows_lasting_changes():
    assert compute_counts([], 10) == []
    assert compute_counts([0] * 13 + [3] * 11 + [1] * 13, 10) == [0, 3, 1, 1]
    assert compute_counts([0, 5, 1], 0.1) == [0, 5, 1]
