"""Labelled and model-labelled images, sampled by each source's weight."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmyolo.registry import DATASETS

from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.model_labels import (
    get_image_root,
    read_model_labels,
)
from mmfacedet.structures.boxes import compute_ious
from mmfacedet.structures.records import ImageRecord, get_landmarks_or_nan

# The face count that an image without faces is weighted as.
_BACKGROUND_FACE_COUNT = 0.3
# A teacher's face that overlaps no labelled one by this much is unlabelled.
_SAME_FACE_IOU = 0.2


@DATASETS.register_module()
class FaceMixtureDataset(FaceDataset):
    """A labelled data set beside the outputs of ``mmfacedet label``.

    Every sample is drawn at random by weight, whatever index is requested, so
    the sampler sets only an epoch's length. Images without faces are kept as
    negatives, and rows marked ``held_out`` are left out. With ``test_mode``
    those rows are the only ones read, and each image is one sample.

    Args:
        dataset: The config of the labelled :class:`FaceDataset`.
        model_labels: The weight of each output directory of ``label``. The
            paths may be relative to the labelled data set's ``data_root``.
        weight: The labelled data set's weight. A source's fraction of the
            samples is its weight over the sum of all weights.
        ignore_labels: The output of ``label`` for the labelled images. Faces
            that only the teacher found are ignored, not taken as background.
        crowd_power: Within a source, an image's weight is its face count to
            this power.
        **kwargs: As for :class:`FaceDataset`.

    Attributes:
        labelled_count: The number of the labelled data set's records, which
            come first.
    """

    def __init__(
        self,
        dataset: dict,
        model_labels: Mapping[str, float],
        weight: float = 1.0,
        ignore_labels: str | None = None,
        crowd_power: float = 0.4,
        **kwargs: Any,
    ) -> None:
        weights = [weight, *model_labels.values()]
        if not all(0 < value < math.inf for value in weights):
            raise InputError(
                f'weight and model_labels must be positive, not {weights}'
            )
        if dataset.get('class_names'):
            raise InputError(
                'FaceMixtureDataset cannot keep dataset.class_names, since '
                'model_labels have no classes'
            )
        labelled = DATASETS.build(dict(dataset, lazy_init=True))
        root = Path(dataset['data_root'])
        records = _resolve_names(
            labelled.load_records(), Path(labelled.data_prefix['img'])
        )
        if ignore_labels:
            records = ignore_unlabelled_faces(
                records, _load_model_labels(root / ignore_labels)
            )
        sources = [records]
        split = 'val' if kwargs.get('test_mode') else 'train'
        sources += [_load_model_labels(root / x, split) for x in model_labels]
        self.labelled_count = len(records)
        prepared = list(map(self.prepare_source, sources))
        self._records = [
            record._replace(landmarks=get_landmarks_or_nan(record))
            for source, _ in prepared
            for record in source
        ]
        self._cumulative_weights = compute_sampling_weights(
            [counts for _, counts in prepared], weights, crowd_power
        ).cumsum()
        super().__init__(data_prefix={'img': Path.cwd().anchor}, **kwargs)

    def load_records(self) -> list[ImageRecord]:
        return self._records

    def prepare_source(
        self, records: list[ImageRecord]
    ) -> tuple[list[ImageRecord], np.ndarray]:
        """Return the records to use, and the (n,) counts that weight them."""
        face_counts = [(~record.ignored).sum() for record in records]
        return records, np.maximum(face_counts, _BACKGROUND_FACE_COUNT)

    def sample_image_index(self) -> int:
        return sample_weighted_index(self._cumulative_weights)

    def prepare_data(self, idx: int) -> Any:
        index = idx if self.test_mode else self.sample_image_index()
        return super().prepare_data(index)

    def _get_description(self) -> str:
        return 'Mixture'


def compute_sampling_weights(
    sources: Sequence[np.ndarray],
    source_weights: Sequence[float],
    crowd_power: float,
) -> np.ndarray:
    """Return one weight for each image, from each source's (n,) counts."""
    weights = []
    for counts, source_weight in zip(sources, source_weights, strict=True):
        powers = counts**crowd_power
        weights.append(source_weight * powers / (powers.sum() or 1))
    return np.concatenate(weights)


def sample_weighted_index(cumulative_weights: np.ndarray) -> int:
    value = np.random.random() * cumulative_weights[-1]
    return int(cumulative_weights.searchsorted(value, 'right'))


def ignore_unlabelled_faces(
    records: Sequence[ImageRecord], teacher_records: Sequence[ImageRecord]
) -> list[ImageRecord]:
    """Append, as ignored, the teacher's faces that ``records`` lack."""
    teacher_boxes = {r.name: r.boxes[~r.ignored] for r in teacher_records}
    if not any(record.name in teacher_boxes for record in records):
        raise InputError('ignore_labels lists none of the labelled images')
    merged = []
    for record in records:
        boxes = teacher_boxes.get(record.name, record.boxes[:0])
        ious = compute_ious(boxes, record.boxes)
        boxes = boxes[ious.max(1, initial=0) < _SAME_FACE_IOU]
        extra = ImageRecord(record.name, boxes, np.ones(len(boxes), bool))
        pair = record, extra
        merged.append(
            ImageRecord(
                record.name,
                np.concatenate([part.boxes for part in pair]),
                np.concatenate([part.ignored for part in pair]),
                np.concatenate([get_landmarks_or_nan(part) for part in pair]),
            )
        )
    return merged


def _load_model_labels(path: Path, split: str = 'train') -> list[ImageRecord]:
    records = read_model_labels(path, split)
    if not records and split == 'train':
        raise InputError(f'{path}: lists no training images')
    return _resolve_names(records, get_image_root(path))


def _resolve_names(
    records: list[ImageRecord], image_root: Path
) -> list[ImageRecord]:
    image_root = image_root.resolve()
    return [r._replace(name=str(image_root / r.name)) for r in records]
