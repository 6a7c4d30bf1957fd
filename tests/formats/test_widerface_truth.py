import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.errors import InputError
from mmfacedet.formats.widerface_truth import (
    SUBSETS,
    read_ground_truth,
    write_ground_truth,
)
from tests.tiny_sets import make_record, write_wider_ground_truth


@given(
    images=st.lists(
        st.tuples(st.sampled_from('AB'), st.integers(0, 4)),
        min_size=1,
        max_size=4,
    )
)
def test_any_size_comes_back_exactly(tmp_path_factory, images):
    rng = np.random.default_rng(0)
    records = [
        make_record(f'{event}/{index}.jpg', *rng.uniform(0, 999, (faces, 4)))
        for index, (event, faces) in enumerate(images)
    ]
    flags = [rng.random((faces, 3)) < 0.5 for _, faces in images]
    directory = tmp_path_factory.mktemp('truth')
    subsets = {s: [f[:, i] for f in flags] for i, s in enumerate(SUBSETS)}
    write_ground_truth(directory, records, subsets)
    ground_truth = read_ground_truth(directory)
    assert len(ground_truth) == len(records)
    for (name, boxes, *_), counted in zip(records, flags, strict=True):
        assert ground_truth[name[:-4]].boxes.tolist() == boxes.tolist()
        assert ground_truth[name[:-4]].counted.tolist() == counted.tolist()


@pytest.mark.parametrize('part', ['', 'eval_tools', 'eval_tools/ground_truth'])
def test_read_ground_truth_accepts_all_three_directories(tmp_path, part):
    write_wider_ground_truth(tmp_path / 'eval_tools/ground_truth')
    assert list(read_ground_truth(tmp_path / part)) == ['0--A/a', '1--B/b']


def test_read_ground_truth_names_download_for_missing_files(tmp_path):
    with pytest.raises(InputError, match=r'eval_tools\.zip from http'):
        read_ground_truth(tmp_path)
    (write_wider_ground_truth(tmp_path) / 'wider_hard_val.mat').unlink()
    with pytest.raises(InputError, match=r'lacks wider_hard_val\.mat.*zip'):
        read_ground_truth(tmp_path)


@pytest.mark.parametrize('length', [0, 50, 128, 140, 300])
def test_read_ground_truth_rejects_truncated_file(tmp_path, length):
    path = write_wider_ground_truth(tmp_path) / 'wider_face_val.mat'
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r'wider_face_val\.mat: cannot read'):
        read_ground_truth(tmp_path)


def test_read_ground_truth_rejects_mismatched_files(tmp_path):
    records = [make_record('A/a.jpg', [0, 0, 9, 9]), make_record('A/b.jpg')]
    flags = dict.fromkeys(SUBSETS, ([True], []))
    write_ground_truth(tmp_path, records, flags)
    other = write_wider_ground_truth(tmp_path / 'other')
    shutil.copy(other / 'wider_hard_val.mat', tmp_path)
    with pytest.raises(InputError, match=r'hard_val\.mat does not belong'):
        read_ground_truth(tmp_path)


@pytest.mark.parametrize(
    ('name', 'flags', 'message'),
    [('a.jpg', [], 'event/file'), ('A/a.jpg', [True], 'one flag for each')],
)
def test_write_ground_truth_rejects_invalid_input(
    tmp_path, name, flags, message
):
    with pytest.raises(InputError, match=message):
        write_ground_truth(
            tmp_path,
            [make_record(name)],
            {subset: [flags] for subset in SUBSETS},
        )


def test_read_ground_truth_matches_official_counts(real_data):
    ground_truth = read_ground_truth(real_data / 'annotations/widerface')
    counted = np.concatenate(
        [image.counted for image in ground_truth.values()]
    )
    assert (len(ground_truth), len(counted)) == (3226, 39708)
    assert counted.sum(axis=0).tolist() == [7211, 13319, 31958]
