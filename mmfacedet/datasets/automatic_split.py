"""Splits images into train and val without separating near duplicates."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mmfacedet.datasets.frame_sequences import find_frame_sequences
from mmfacedet.datasets.held_out import hash_to_fraction, hold_out
from mmfacedet.formats.validation.dataset import ImageEntry

# More would lengthen every validation, and reduce its variance little.
MAX_VAL_IMAGES = 500
# A shorter sequence is divided only if no other one has labels.
_MIN_DIVIDED_LENGTH = 10
# The unused frames at each end of a val block: this fraction of the sequence,
# up to about a second of video.
_GAP_FRACTION = 0.05
_MAX_GAP_FRAMES = 30


def split_train_val(
    entries: Sequence[ImageEntry],
    image_root: str | Path,
    val_fraction: float,
    seed: int,
) -> tuple[list[ImageEntry], list[ImageEntry]]:
    """Return the train and the val entries, each in the order of ``entries``.

    An image's copies and variants stay in one split, and so does a sequence of
    video frames. A sequence that is too long for val contributes one block of
    consecutive frames, and the frames next to that block are in neither split.
    """
    paths_by_key = defaultdict(list)
    for entry in entries:
        path = Path(image_root, entry.record.name)
        paths_by_key[_get_group_key(entry)].append(path)
    labelled_keys = {_get_group_key(e) for e in entries if e.labelled}
    sequences = find_frame_sequences(paths_by_key)
    # A sequence counts as one image here, since its frames are subsampled.
    image_count = sum(len(paths_by_key[keys[0]]) for keys in sequences)
    max_length = min(2 * val_fraction, 0.5) * len(paths_by_key)
    val_fraction = min(val_fraction, MAX_VAL_IMAGES / max(image_count, 1))

    val_keys: set[str] = set()
    excluded_keys: set[str] = set()
    # Backgrounds are sampled separately, so that both splits get faces.
    strata: dict[bool, dict[str, list[str]]] = {True: {}, False: {}}
    for keys in sequences:
        labelled_count = len(labelled_keys.intersection(keys))
        is_long = len(keys) > max(max_length, _MIN_DIVIDED_LENGTH - 1)
        if is_long or 1 < labelled_count == len(labelled_keys):
            block, padded_block = _select_val_block(
                keys, labelled_keys, val_fraction, seed
            )
            val_keys.update(keys[block])
            excluded_keys.update(keys[padded_block])
        else:
            strata[labelled_count > 0][keys[0]] = keys
    for stratum in strata.values():
        lengths = {name: len(keys) for name, keys in stratum.items()}
        for name in hold_out(stratum, val_fraction, seed, lengths):
            val_keys.update(stratum[name])
    excluded_keys |= val_keys

    train = [e for e in entries if _get_group_key(e) not in excluded_keys]
    ordered_keys = [k for keys in sequences for k in keys if k in val_keys]
    step = max(round(len(ordered_keys) / MAX_VAL_IMAGES), 1)
    val_keys = set(ordered_keys[::step])
    return train, [e for e in entries if _get_group_key(e) in val_keys]


def _select_val_block(
    keys: list[str], labelled_keys: set[str], val_fraction: float, seed: int
) -> tuple[slice, slice]:
    """Return a sequence's val frames, without and with the gaps around them.

    The block is measured in labelled frames, if there are any, so that both
    splits get some even if the faces appear in only a part of the video.
    """
    indices = [i for i, key in enumerate(keys) if key in labelled_keys]
    indices = indices or list(range(len(keys)))
    count = math.ceil(round(val_fraction * len(indices), 6))
    count = min(count, len(indices) - 1)
    if not count:
        return slice(0), slice(0)
    train_count = len(indices) - count
    first = int(hash_to_fraction(keys[0], seed) * (train_count + 1))
    start, stop = indices[first], indices[first + count - 1] + 1
    gap = min(
        math.ceil(_GAP_FRACTION * len(keys)),
        _MAX_GAP_FRAMES,
        (train_count - 1) // 2,  # The gaps must leave a frame for train.
    )
    return slice(start, stop), slice(max(start - gap, 0), stop + gap)


def _get_group_key(entry: ImageEntry) -> str:
    """Roboflow names a photo's augmented variants ``<photo>.rf.<hash>``."""
    return entry.source.partition('.rf.')[0]
