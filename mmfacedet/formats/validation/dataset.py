"""A whole data set: read, checked against its images, and sanitised."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.detection import read_label_set
from mmfacedet.formats.annotations.labels import (
    SPLITS,
    Labels,
    LabelSet,
    ValidationIssue,
)
from mmfacedet.formats.annotations.paths import to_absolute_path
from mmfacedet.formats.validation.boxes import check_boxes
from mmfacedet.formats.validation.classes import select_face_classes
from mmfacedet.formats.validation.images import (
    ImageMetadata,
    check_image_size,
    find_duplicate_images,
    inspect_image,
)
from mmfacedet.structures.records import ImageRecord


class ImageEntry(NamedTuple):
    """One image of a split.

    Attributes:
        record: In pixels, with its boxes sanitised. Its name is relative to
            the data set's root, unless it lies elsewhere.
        source: The same for an image and its copies.
        faces: How many boxes of the picked classes are written.
        labelled: It has a box of any class.
        is_valid: Whether the image has no validation error.
        classes: The class of each box of ``record``, if the format has any.
    """

    record: ImageRecord
    source: str
    faces: int
    labelled: bool
    is_valid: bool
    classes: Sequence[str] = ()


class DatasetReport(NamedTuple):
    """A data set's images and validation issues.

    Attributes:
        classes: The number of boxes in each, picked or not.
        picked: The classes that count as faces.
        class_order: As for :class:`LabelSet`.
    """

    format: str
    root: str
    splits: dict[str, list[ImageEntry]]
    classes: dict[str, int]
    picked: list[str]
    issues: list[ValidationIssue]
    class_order: Sequence[str] = ()

    def sort_classes(self, names: Sequence[str]) -> list[str]:
        """Order class names as the data set lists them, or else by name."""
        order = dict.fromkeys([*self.class_order, *sorted(names)])
        return [name for name in order if name in names]

    def describe_classes(self, kept: Sequence[str] | None = None) -> str:
        """Say what became of the classes; nothing if there is only one.

        Args:
            kept: The model's classes, if the picked ones are not merged.
        """
        if len(self.classes) < 2:
            return ''
        named = {n: f'{n} ({count:,})' for n, count in self.classes.items()}
        picked = ', '.join(named.pop(name) for name in self.picked)
        rest = ', '.join(named.values())
        if kept:
            background = f' Left as background: {rest}.' if named else ''
            return f'Kept as separate classes: {picked}.{background}'
        if named:
            return f'"face" is {picked}. Left as background: {rest}.'
        return f'Merged into "face": {picked}. --classes picks some.'


def validate_dataset(
    path: str | Path,
    classes: Sequence[str] | None = None,
    format: str | None = None,
    decode: bool = False,
) -> DatasetReport:
    """Read and check a directory, or the data set of one annotation file.

    Args:
        classes: Those that are faces, in any letter case; by default they
            are selected by name.
        format: As for :func:`read_label_set`.
        decode: Decode every image, to find damage inside it.
    """
    path = to_absolute_path(path)
    label_set = read_label_set(path, format)
    root = posixpath.dirname(path) if Path(path).is_file() else path
    splits = [s for s in SPLITS for _ in label_set.splits.get(s, ())]
    all_labels = [
        labels for s in SPLITS for labels in label_set.splits.get(s, ())
    ]
    if not all_labels:
        reason = (
            label_set.issues[0] if label_set.issues else f'{path}: no images.'
        )
        raise InputError(str(reason))
    counts = Counter(
        name for each in all_labels for name in each.classes or ()
    )
    picked, ambiguous = select_face_classes(counts, classes)
    if ambiguous:
        message = (
            f'of the classes {", ".join(counts)}, the names do not tell '
            f'whether these are faces: {", ".join(ambiguous)}. List the face '
            'classes with --classes.'
        )
        label_set.issues.append(
            ValidationIssue('ambiguous_classes', path, 0, message)
        )
    image_labels = all_labels
    if len(picked) < len(counts):
        image_labels = [
            x.select_boxes(np.isin(x.classes or [], picked))
            for x in all_labels
        ]

    images = _inspect_images(label_set, decode, lenient=root != path)
    unknown = np.nan, np.nan
    names = [labels.record.name for labels in image_labels]
    sizes = [images[n].size if n in images else unknown for n in names]
    records, box_classes, box_issues = check_boxes(
        image_labels, np.array(sizes), label_set.fractions
    )
    copies = find_duplicate_images(images)
    issues = [
        *label_set.issues,
        *box_issues,
        *_report_duplicates(splits, image_labels, copies),
    ]
    issues.sort(key=lambda issue: (not issue.is_error, issue.file, issue.line))

    invalid_images = {issue.image for issue in issues if issue.is_error}
    entries: dict[str, list[ImageEntry]] = {split: [] for split in splits}
    prefix = f'{root}/'
    for split, record, record_classes, labels, unfiltered_labels in zip(
        splits, records, box_classes, image_labels, all_labels, strict=True
    ):
        name = record.name
        entries[split].append(
            ImageEntry(
                ImageRecord(name.removeprefix(prefix), *record[1:]),
                copies.get(name, name).removeprefix(prefix),
                len(labels.lines),
                bool(unfiltered_labels.lines),
                name in images and name not in invalid_images,
                record_classes,
            )
        )
    return DatasetReport(
        label_set.format,
        root,
        entries,
        dict(counts),
        picked,
        issues,
        label_set.class_order,
    )


def _inspect_images(
    label_set: LabelSet, decode: bool, lenient: bool
) -> dict[str, ImageMetadata]:
    """Return the readable images, and add the others' issues to the set's.

    A split without any image is one issue. That is no error for a lone file
    (``lenient``) or for WIDER FACE, whose images are separate downloads.
    """
    images: dict[str, ImageMetadata] = {}
    for split, image_labels in label_set.splits.items():
        issues = []
        for labels in image_labels:
            name = labels.record.name
            metadata = images.get(name) or inspect_image(labels, decode)
            if isinstance(metadata, ValidationIssue):
                issues.append(metadata)
                continue
            images[name] = metadata
            if issue := check_image_size(labels, metadata):
                issues.append(issue)
        missing = sum(issue.type == 'missing_image' for issue in issues)
        if missing and missing == len(image_labels):
            images_optional = lenient or label_set.format == 'widerface'
            message = (
                f'none of the {missing:,} images of {split} is there, such as '
                f'{image_labels[0].record.name}.'
            )
            issue_type = (
                'annotations_only' if images_optional else 'missing_image'
            )
            issues = [
                ValidationIssue(
                    issue_type, issues[0].file, issues[0].line, message
                )
            ]
        label_set.issues += issues
    return images


def _report_duplicates(
    splits: Sequence[str],
    image_labels: Sequence[Labels],
    copies: Mapping[str, str],
) -> Iterator[ValidationIssue]:
    """Report the images that occur twice, under one name or two."""
    first_occurrences: dict[str, tuple[str, Labels]] = {}
    for split, labels in zip(splits, image_labels, strict=True):
        name = labels.record.name
        original = copies.get(name, name)
        if original not in first_occurrences:
            first_occurrences[original] = split, labels
            continue
        first_split, first = first_occurrences[original]
        other = first.record.name
        if first_split == 'train' != split:
            alias = '' if other == name else f', there as {other}'
            yield labels.create_issue(
                'train_val_overlap',
                f'{name} is in both {split} and train{alias}.',
            )
        elif other == name and not np.array_equal(
            first.record.boxes, labels.record.boxes
        ):
            yield labels.create_issue(
                'conflict', f'{name} has other boxes in {first.file}.'
            )
        else:
            twice = 'listed twice' if other == name else f'a copy of {other}'
            yield labels.create_issue('duplicate_image', f'{name} is {twice}.')
