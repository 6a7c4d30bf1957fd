"""The train and val splits of video frames, and of photos named like them."""

import numpy as np
import pytest
from PIL import Image

from mmfacedet.datasets import FaceFolderDataset, automatic_split
from mmfacedet.datasets.frame_sequences import find_frame_sequences
from mmfacedet.datasets.held_out import hold_out
from tests.custom_datasets import write_text


def write_video(root, names, seed, labelled_indices=None):
    """Write a camera's pan across a smooth random scene, with YOLO labels."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 48), np.uint8)
    scene = Image.fromarray(coarse).resize((512, 64), Image.Resampling.BICUBIC)
    for index, name in enumerate(names):
        path = root / f'{name}.jpg'
        path.parent.mkdir(parents=True, exist_ok=True)
        scene.crop((index, 0, index + 64, 64)).save(path)
        if labelled_indices is None or index in labelled_indices:
            write_text(path.with_suffix('.txt'), '0 0.5 0.5 0.4 0.4')


def read_splits(root, names, **options):
    """Return the sorted indices in ``names`` of the train and val images."""
    return [
        sorted(
            names.index(record.name.removesuffix('.jpg'))
            for record in FaceFolderDataset(root, split, **options).records
        )
        for split in ('train', 'val')
    ]


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize(
    'template', ['{}', 'clip/frame_{:04}', 'clip_mp4-{}_jpg.rf.0a1b']
)
def test_split_holds_out_block_with_gaps_for_one_video(
    tmp_path, template, seed
):
    names = [template.format(index) for index in range(100)]
    write_video(tmp_path, names, 0)
    train, val = read_splits(tmp_path, names, seed=seed)
    assert val == list(range(val[0], val[0] + 20))
    assert train == [
        i for i in range(100) if not val[0] - 5 <= i < val[0] + 25
    ]


def test_split_holds_out_whole_videos_if_numbered_consecutively(tmp_path):
    names = list(map(str, range(120)))
    for video in range(10):
        write_video(tmp_path, names[12 * video : 12 * video + 12], video)
    train, val = read_splits(tmp_path, names)
    assert (len(train), len(val)) == (96, 24)
    assert {i // 12 for i in train}.isdisjoint(i // 12 for i in val)


def test_split_samples_numbered_photos_individually(tmp_path):
    names = [f'{index:04}' for index in range(30)]
    for index, name in enumerate(names):
        write_video(tmp_path, [name], index)
    train, val = read_splits(tmp_path, names)
    expected = hold_out([f'{name}.jpg' for name in names], 0.2)
    assert {f'{names[index]}.jpg' for index in val} == expected
    assert len(train) == 24


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize(
    ('length', 'labelled_indices'),
    [(2, range(2)), (5, range(5)), (60, range(40, 43))],
)
def test_split_gives_both_sides_faces_for_few_labelled_frames(
    tmp_path, length, labelled_indices, seed
):
    names = list(map(str, range(length)))
    write_video(tmp_path, names, 0, labelled_indices)
    train, val = map(set, read_splits(tmp_path, names, seed=seed))
    assert train.isdisjoint(val)
    assert train & set(labelled_indices) and val & set(labelled_indices)


def test_split_subsamples_val_video_above_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(automatic_split, 'MAX_VAL_IMAGES', 5)
    names = list(map(str, range(100)))
    write_video(tmp_path, names, 0)
    train, val = read_splits(tmp_path, names)
    assert val == list(range(val[0], val[0] + 20, 4))
    assert min(abs(i - j) for i in train for j in val) > 5


def test_find_frame_sequences_bridges_damaged_and_16_bit_frames(tmp_path):
    names = list(map(str, range(6)))
    write_video(tmp_path, names[:5], 0)
    write_video(tmp_path, names[5:], 1)
    paths = {name: [tmp_path / f'{name}.jpg'] for name in names}
    paths['2'][0].write_bytes(b'damaged')
    pixels = np.asarray(Image.open(paths['4'][0])).astype(np.uint16) * 257
    paths['4'] = [tmp_path / '4.png']
    Image.fromarray(pixels).save(paths['4'][0])
    assert find_frame_sequences(paths) == [names[:5], names[5:]]
