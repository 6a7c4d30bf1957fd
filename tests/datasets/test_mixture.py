import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmfacedet.datasets import FaceMixtureDataset
from mmfacedet.datasets.mixture import compute_sampling_weights
from mmfacedet.errors import InputError
from tests.scenes import write_scenes


def write_labels(directory, *rows):
    directory.mkdir(exist_ok=True)
    for row in rows:
        if not (directory / row['path']).exists():
            Image.new('RGB', (64, 64)).save(directory / row['path'])
    lines = map(json.dumps, rows)
    (directory / 'labels.jsonl').write_text('\n'.join(lines))


@pytest.fixture
def labelled(tmp_path):
    write_scenes(tmp_path)
    write_labels(
        tmp_path / 'photos',
        dict(path='face.png', boxes=[[8, 8, 40, 40]]),
        dict(path='held_out.png', boxes=[], held_out=True),
    )
    write_labels(tmp_path / 'pets', dict(path='dog.png', boxes=[]))
    return dict(
        type='WiderFaceDataset',
        data_root=str(tmp_path),
        ann_file='faces.txt',
        data_prefix={'img': ''},
    )


@pytest.mark.slow
def test_mixture_samples_each_source_by_its_weight(labelled):
    dataset = FaceMixtureDataset(labelled, dict(photos=3, pets=1), weight=4)
    np.random.seed(0)
    paths = [Path(dataset[0]['img_path']) for _ in range(2000)]
    counts = Counter(path.parent.name for path in paths)
    assert counts == pytest.approx(dict(e=1000, photos=750, pets=250), abs=60)
    assert 'held_out.png' not in {path.name for path in paths}


@pytest.mark.slow
def test_mixture_lists_held_out_images_in_test_mode(labelled):
    dataset = FaceMixtureDataset(
        labelled, dict(photos=1, pets=1), test_mode=True
    )
    names = [Path(sample['img_path']).name for sample in dataset]
    assert names == ['0.png', '1.png', '2.png', 'held_out.png']


def test_compute_sampling_weights_favours_crowds_within_a_source():
    counts = [np.array([9, 1]), np.array([9])]
    weights = compute_sampling_weights(counts, [2, 1], 0.5)
    assert weights == pytest.approx([1.5, 0.5, 1])


@pytest.mark.slow
def test_ignore_labels_adds_only_faces_that_the_labels_lack(
    labelled, tmp_path
):
    known, unknown = [32, 42, 90, 118], [150, 20, 180, 60]
    write_labels(tmp_path / 'e', dict(path='0.png', boxes=[known, unknown]))
    actual = FaceMixtureDataset(labelled, {}, ignore_labels='e').records[0]
    assert actual.ignored.tolist() == [False, False, False, True]
    assert actual.boxes[-1].tolist() == unknown


@pytest.mark.slow
@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        (dict(model_labels=dict(photos=0)), 'must be positive'),
        (dict(model_labels=dict(absent=1)), 'absent'),
        (dict(model_labels={}, ignore_labels='pets'), 'lists none'),
    ],
)
def test_mixture_rejects_invalid_source(labelled, settings, message):
    with pytest.raises(InputError, match=message):
        FaceMixtureDataset(labelled, **settings)
