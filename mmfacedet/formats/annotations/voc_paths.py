"""Matches Pascal VOC's XML files to images, and ``ImageSets`` to both."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from mmfacedet.formats.annotations.labels import (
    SPLITS,
    Labels,
    LabelSet,
    ValidationIssue,
)
from mmfacedet.formats.annotations.paths import get_stem, infer_split
from mmfacedet.formats.blocks import BlockFile, get_image_key

_SPLIT_LIST = re.compile(
    r'(?P<base>.*)/imagesets/(?P<task>.*/)?(?P<split>train|val|test|trainval)'
    r'\.txt',
    re.IGNORECASE,
)
_IMAGE_DIRECTORY_NAMES = {'jpegimages', 'images'}


def find_closest_images(
    xml_path: str, stated_path: str, images: Sequence[str]
) -> list[str]:
    """Return the images of one stem that match an XML file best.

    Args:
        stated_path: The file's ``folder`` and ``filename``, joined.
    """
    xml_parts = set(xml_path.split('/')[:-1])

    def rank_image(image: str) -> tuple[int, ...]:
        return (
            -len(xml_parts ^ set(image.split('/')[:-1])),
            _count_common_suffix(xml_path, image),
            _count_common_suffix(stated_path, image),
            posixpath.basename(stated_path) == posixpath.basename(image),
            not _IMAGE_DIRECTORY_NAMES.isdisjoint(image.lower().split('/')),
        )

    return _select_maxima(images, rank_image)


def assign_splits(
    listed: Sequence[Labels],
    files: Sequence[str],
    root: str,
    label_set: LabelSet,
) -> None:
    """Add each image to its split, by ``ImageSets`` or by directory names.

    Where several data sets lie side by side, each ``ImageSets`` directory
    describes the files below its own parent.
    """
    lists_by_base = _read_split_lists(files)
    bases = sorted(lists_by_base, key=len, reverse=True)
    labels_by_base: dict[str, list[Labels]] = {base: [] for base in bases}
    for labels in listed:
        enclosing = (b for b in bases if labels.file.startswith(f'{b}/'))
        if base := next(enclosing, None):
            labels_by_base[base].append(labels)
        else:
            labels_by_base.setdefault('', []).append(labels)
    remaining = labels_by_base.pop('', [])
    for base in sorted(bases):
        # An `ImageSets` directory may also lie apart from the data.
        members = labels_by_base[base]
        if not members:
            members, remaining = remaining, []
        _apply_split_lists(lists_by_base[base], members, label_set)
    for labels in remaining:
        directory = posixpath.dirname(labels.record.name)
        label_set.add(infer_split(directory, root), labels)


def _read_split_lists(files: Sequence[str]) -> dict[str, dict[str, BlockFile]]:
    """Map each parent of ``ImageSets`` to its non-empty lists, by split."""
    matches = list(filter(None, map(_SPLIT_LIST.fullmatch, files)))
    # `Main` is for detection; `Action`, `Layout` and others list subsets.
    matches.sort(key=lambda match: (match['task'] or '').lower() != 'main/')
    lists_by_base: dict[str, dict[str, BlockFile]] = defaultdict(dict)
    for match in matches:
        if (file := BlockFile(match.string)).lines:
            lists = lists_by_base[match['base']]
            lists.setdefault(match['split'].lower(), file)
    for lists in lists_by_base.values():
        if 'trainval' in lists:
            lists.setdefault('train', lists.pop('trainval'))
    return lists_by_base


def _apply_split_lists(
    lists: dict[str, BlockFile], listed: Sequence[Labels], label_set: LabelSet
) -> None:
    labels_by_stem = defaultdict(list)
    for labels in listed:
        labels_by_stem[get_stem(labels.file).lower()].append(labels)
    entry_by_file: dict[str, str] = {}
    for split in filter(lists.__contains__, SPLITS):
        file = lists[split]
        for entry, line in zip(file.lines, file.numbers, strict=True):
            candidates = labels_by_stem[get_image_key(entry, 1).lower()]
            matches = _match_entry(entry, candidates, entry_by_file)
            if len(matches) == 1:
                entry_by_file[matches[0].file] = entry
                label_set.add(split, matches[0])
                continue
            issue_type = 'missing_image'
            message = f'there is no image or XML file named {entry}.'
            if matches:
                issue_type = 'ambiguous_image'
                message = (
                    f'{entry} matches both {matches[0].file} and '
                    f'{matches[1].file}. Add its directory to the entry.'
                )
            label_set.issues.append(
                ValidationIssue(
                    issue_type, str(file.path), line, message, entry
                )
            )
    unlisted = [x for x in listed if x.file not in entry_by_file]
    if 'train' not in lists:
        label_set.splits.setdefault('train', []).extend(unlisted)
    elif unlisted:
        message = f'no list in ImageSets names these {len(unlisted):,} images.'
        label_set.issues.append(
            ValidationIssue('unused', unlisted[0].file, 0, message)
        )


def _match_entry(
    entry: str, candidates: Sequence[Labels], entry_by_file: dict[str, str]
) -> list[Labels]:
    """Return the candidates whose paths end most like a list's entry."""

    def rank_labels(labels: Labels) -> int:
        paths = labels.file, labels.record.name
        return max(_count_common_suffix(entry, path) for path in paths)

    def is_other_image(labels: Labels) -> bool:
        """Tell if an entry with another directory already matched it."""
        earlier = entry_by_file.get(labels.file, entry)
        depth = min(len(_split_path(x)) for x in (earlier, entry))
        return _count_common_suffix(earlier, entry) < depth

    matches = _select_maxima(candidates, rank_labels)
    return [labels for labels in matches if not is_other_image(labels)]


def _split_path(path: str) -> list[str]:
    return posixpath.normpath(path.replace('\\', '/')).lower().split('/')


def _count_common_suffix(first: str, second: str) -> int:
    """Count the equal last components of two paths that share a stem."""
    reversed_directories = [_split_path(x)[-2::-1] for x in (first, second)]
    return 1 + len(posixpath.commonprefix(reversed_directories))


def _select_maxima(items: Sequence, key: Callable[[Any], Any]) -> list:
    if len(items) < 2:
        return list(items)
    keys = list(map(key, items))
    maximum = max(keys)
    return [x for x, k in zip(items, keys, strict=True) if k == maximum]
