"""Makes train, val and test sets that share no image with training."""

from collections.abc import Sequence
from pathlib import Path

from mmfacedet.datasets.automatic_split import split_train_val
from mmfacedet.errors import InputError
from mmfacedet.formats.validation.dataset import ImageEntry


def select_split(
    splits: dict[str, list[ImageEntry]],
    split: str,
    val_fraction: float,
    seed: int,
    image_root: str | Path,
) -> tuple[list[ImageEntry], str]:
    """Return a split's valid images, and a description of the selection.

    Args:
        split: ``train``, ``val``, ``test``, which is val where the data have
            no test split, or ``all``.
        val_fraction: The fraction of train that becomes val, if there is none.
        seed: Selects those images.
        image_root: The directory that the records' names are relative to.
    """
    if split not in ('train', 'val', 'test', 'all'):
        raise InputError(f'split is train, val, test or all, not {split!r}')
    if not 0 < val_fraction < 1:
        raise InputError(
            f'val_share must be between 0 and 1, not {val_fraction}'
        )
    train, val, test = (
        _get_unique_valid_entries(splits.get(name, ()))
        for name in ('train', 'val', 'test')
    )
    if split == 'all':
        return _get_unique_valid_entries(train + val + test), 'all splits'
    # A data.yaml often names one directory for train and val.
    if train and not _exclude_sources(train, val):
        val = []
    if train and not _exclude_sources(train, val + test):
        test = []
    if split == 'test' and test:
        return test, 'the test split'
    if split != 'train' and val:
        return val, 'the val split'

    if not train:
        raise InputError(
            f'No usable image is left for train; the splits are '
            f'{", ".join(splits)}. Names of directories and listing files '
            'that contain train, val or test define the splits.'
        )
    disjoint_train = _exclude_sources(train, val + test)
    description = 'the train split'
    if len(disjoint_train) < len(train):
        description += (
            f', less {len(train) - len(disjoint_train):,} also in val or test'
        )
    if val:
        return disjoint_train, description
    train, val = split_train_val(
        disjoint_train, image_root, val_fraction, seed
    )
    selected = train if split == 'train' else val
    description = (
        f'{len(selected):,} of {len(disjoint_train):,} in {description}; with '
        f'no val of its own, seed {seed} holds {len(val):,} out'
    )
    if unused_count := len(disjoint_train) - len(train) - len(val):
        description += (
            f', and {unused_count:,} video frames next to those are unused'
        )
    return selected, description


def _get_unique_valid_entries(
    entries: Sequence[ImageEntry],
) -> list[ImageEntry]:
    return list({e.record.name: e for e in entries if e.is_valid}.values())


def _exclude_sources(
    entries: list[ImageEntry], others: list[ImageEntry]
) -> list[ImageEntry]:
    sources = {entry.source for entry in others}
    return [entry for entry in entries if entry.source not in sources]
