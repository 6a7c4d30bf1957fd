"""Holds out training images for selecting checkpoints and thresholds."""

import hashlib
import math
from collections.abc import Iterable, Mapping

from mmfacedet.errors import InputError
from mmfacedet.structures.records import ImageRecord


def select_part(
    records: list[ImageRecord], part: str, share: float = 0.05, seed: int = 0
) -> list[ImageRecord]:
    """Return the ``'held_out'`` images, or the ``'rest'``.

    Each image is held out with probability ``share``, by a hash of its name
    and ``seed``. So its part does not depend on the other images.
    """
    if part not in ('held_out', 'rest'):
        raise InputError(f'part is held_out or rest, not {part!r}')
    if not 0 <= share <= 1:
        raise InputError(f'share must be in [0, 1], not {share}')
    selected = [
        record
        for record in records
        if (hash_to_fraction(record.name, seed) < share)
        == (part == 'held_out')
    ]
    if not selected:
        raise InputError(
            f'A share of {share} of {len(records):,} images leaves none for '
            f'the part {part!r}. Change subset.share.'
        )
    return selected


def hold_out(
    names: Iterable[str],
    fraction: float,
    seed: int = 0,
    image_counts: Mapping[str, int] | None = None,
) -> set[str]:
    """Return a ``fraction`` of the distinct names, rounded up.

    Of two or more names, at least one is returned and at least one is not.
    Adding names changes the result only at the end of the ranking by hash.

    Args:
        image_counts: The number of images that each name stands for; by
            default 1. ``fraction`` then applies to the images. After the
            first name, those that would exceed it are skipped.
    """
    ranked = sorted(set(names), key=lambda name: hash_to_fraction(name, seed))
    counts = [image_counts[name] if image_counts else 1 for name in ranked]
    remaining_count = math.ceil(round(fraction * sum(counts), 6))
    selected: list[str] = []
    for name, count in zip(ranked, counts, strict=True):
        if count <= remaining_count or not selected:
            selected.append(name)
            remaining_count -= count
    return set(selected[: len(ranked) - 1])


def hash_to_fraction(name: str, seed: int) -> float:
    """Return a number in [0, 1) that is the same on every platform."""
    key = f'{seed}/{name}'.encode(errors='surrogateescape')
    return int.from_bytes(hashlib.sha256(key).digest()[:6], 'big') / 2**48
