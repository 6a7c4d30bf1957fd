"""Faces in any format that ``mmfacedet.formats`` recognises."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import print_log
from mmyolo.registry import DATASETS

from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.datasets.splits import select_split
from mmfacedet.errors import InputError
from mmfacedet.formats.validation.dataset import (
    DatasetReport,
    ImageEntry,
    validate_dataset,
)
from mmfacedet.structures.records import ImageRecord, get_landmarks_or_nan

_MAX_SHOWN_ERRORS = 5


@DATASETS.register_module()
class FaceFolderDataset(FaceDataset):
    """One split of a data set in any format that ``data check`` reads.

    Args:
        data_root: The data set's directory, or its one annotation file.
        split: ``'train'``, ``'val'``, ``'test'`` or ``'all'``. By default val
            in test mode and train otherwise.
        classes: The classes that are faces; by default selected by name.
        format: Selects among a directory's formats.
        landmarks: Give every face landmarks, NaN where unknown, as a head
            that predicts them needs. Otherwise none has any.
        val_share: The fraction of the images to validate on, if there is no
            val split.
        seed: Selects those images.
        skip_faulty: Skip the images that have errors instead of raising.
        class_names: The model's classes, by index. By default all face
            classes are merged into one.
        **kwargs: As for :class:`FaceDataset`.
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str | None = None,
        classes: str | Sequence[str | int] | None = None,
        format: str | None = None,
        landmarks: bool = False,
        val_share: float = 0.2,
        seed: int = 0,
        skip_faulty: bool = False,
        class_names: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self.split = split or ('val' if kwargs.get('test_mode') else 'train')
        self.landmarks = landmarks
        if isinstance(classes, (str, int)):
            classes = [classes]
        report = validate_dataset(
            data_root, list(map(str, classes or ())), format
        )
        _report_validation_issues(
            report, data_root, skip_faulty, self.split != 'val'
        )
        if self.split != 'val' and (
            summary := report.describe_classes(class_names)
        ):
            print_log(summary, 'current')
        entries, description = select_split(
            report.splits, self.split, val_share, seed, report.root
        )
        self._records = [entry.record for entry in entries]
        self._labels = None
        if class_names:
            self._labels = _index_classes(entries, class_names, data_root)
            kwargs['metainfo'] = dict(classes=tuple(class_names), palette=None)
        if all(record.ignored.all() for record in self._records):
            raise InputError(
                f'{data_root}: no faces for {self.split} in {description}. '
                f'`mmfacedet data check {data_root}` shows what is there.'
            )
        print_log(
            f'{self.split}: {report.format} annotations, {description}.',
            'current',
        )
        known_landmarks = (
            r.landmarks for r in self._records if r.landmarks is not None
        )
        if (
            landmarks
            and self.split == 'train'
            and all(np.isnan(points).all() for points in known_landmarks)
        ):
            print_log(
                'No face has landmarks, so the landmark outputs stay '
                'untrained unless load_from provides trained ones.',
                'current',
            )
        super().__init__(data_prefix={'img': report.root}, **kwargs)

    def load_records(self) -> list[ImageRecord]:
        return [
            record._replace(landmarks=self._get_landmarks(record))
            for record in self._records
        ]

    def get_labels(self, index: int) -> np.ndarray:
        if self._labels is None:
            return super().get_labels(index)
        return self._labels[index]

    def _get_landmarks(self, record: ImageRecord) -> np.ndarray | None:
        return get_landmarks_or_nan(record) if self.landmarks else None


def _index_classes(
    entries: Sequence[ImageEntry], class_names: Sequence[str], path: str | Path
) -> list[np.ndarray]:
    """Return each image's (n,) int64 indices into ``class_names``."""
    indices = {name: index for index, name in enumerate(class_names)}
    labels = []
    for entry in entries:
        names = entry.classes or ['face'] * len(entry.record.boxes)
        if unknown := set(names) - indices.keys():
            raise InputError(
                f'{path}: {entry.record.name} has the class {min(unknown)!r}, '
                f'but class_names is {", ".join(class_names)}. To test '
                'without classes, pass --cfg-options '
                'test_dataloader.dataset.class_names=None.'
            )
        labels.append(np.array([indices[name] for name in names], np.int64))
    return labels


def _report_validation_issues(
    report: DatasetReport, path: str | Path, skip_faulty: bool, log: bool
) -> None:
    """Raise on errors, or log the warnings."""
    errors = [issue for issue in report.issues if issue.is_error]
    fatal_errors = [e for e in errors if not (skip_faulty and e.image)]
    check = f'`mmfacedet data check {path}` lists them all.'
    if fatal_errors:
        lines = [f'The data have errors, {len(fatal_errors):,} in all:']
        lines += [*map(str, fatal_errors[:_MAX_SHOWN_ERRORS]), check]
        if all(error.image for error in errors):
            lines.append('--skip-faulty leaves their images out.')
        raise InputError('\n'.join(lines))
    if log and report.issues:
        type_counts = Counter(issue.type for issue in report.issues)
        counts = ', '.join(
            f'{n:,} {issue_type}' for issue_type, n in type_counts.items()
        )
        skipped = ' Images with errors are left out.' if errors else ''
        print_log(
            f'Faults in the data: {counts}.{skipped} {check}',
            'current',
            logging.WARNING,
        )
