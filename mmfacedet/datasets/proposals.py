"""A mixture that is sampled by a detector's errors on it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mmyolo.registry import DATASETS

from mmfacedet.datasets.mixture import (
    FaceMixtureDataset,
    sample_weighted_index,
)
from mmfacedet.errors import InputError
from mmfacedet.formats.proposals import MinedImage, read_proposals
from mmfacedet.structures.boxes import compute_ious
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord

# A proposal from this IoU is on a labelled box.
MATCH_IOU = 0.25
# A proposal's weight is its score's error to this power. Below 1, the many
# easy proposals keep a share.
_ERROR_POWER = 0.75
# facedet_nano's usual score for a clear face.
_CLEAR_SCORE = 0.85
# The limits of a face's error. Without the upper one, a teacher's false
# positives would get the most weight.
_FACE_ERROR_RANGE = 0.12, 0.5
_IGNORED_ERROR = 0.02
# Each labelled face is a proposal too, so that missed faces are seen.
_LABELLED_FACE_WEIGHT = 0.1
_MIN_FACE_SIDE = 4
# The probability of a face rises from 0 to 1 over this range of a teacher's
# score. It is averaged with a prior, for the label that the box has.
_TEACHER_SCORE_RAMP, _TEACHER_WEIGHT = (0.1, 0.6), 2 / 3
_IGNORED_PRIOR = 0.25
# A scored box is a face from this probability, and ignored below it.
_MIN_FACE_PROBABILITY = 0.45
_SAME_BOX_IOU = 0.9


class Proposals(NamedTuple):
    """An image's proposals.

    Attributes:
        boxes: (n, 4) corners in pixels.
        weights: (n,) sampling weights.
        probabilities: For each box of the image's record, the probability
            that it is a face; NaN for an ignored box that no teacher scored.
    """

    boxes: np.ndarray
    weights: np.ndarray
    probabilities: np.ndarray

    def sample_box(self) -> np.ndarray:
        return self.boxes[sample_weighted_index(self.weights.cumsum())]


@DATASETS.register_module()
class ProposalMixtureDataset(FaceMixtureDataset):
    """Samples most the images on which a detector errs most.

    Args:
        proposals: The output of ``tools/mine_proposals.py``. The path may be
            relative to the labelled data set's ``data_root``. An image that it
            does not list has only its labelled faces. A teacher's scores in
            it decide again which boxes are faces, and which are ignored.
        crowd_power: Within a source, an image's weight is the sum of its
            proposals' weights to this power.
        **kwargs: As for :class:`FaceMixtureDataset`.

    Attributes:
        proposals: Those of each image, by ``img_id``.
    """

    def __init__(
        self,
        dataset: dict,
        proposals: str,
        crowd_power: float = 0.7,
        **kwargs: Any,
    ) -> None:
        self._proposals_path = Path(dataset['data_root'], proposals)
        self._mined = read_proposals(self._proposals_path)
        self.proposals: list[Proposals] = []
        super().__init__(dataset, crowd_power=crowd_power, **kwargs)
        if not any(record.name in self._mined for record in self._records):
            raise InputError(
                f'{self._proposals_path}: lists none of the training images. '
                'Run tools/mine_proposals.py again.'
            )
        del self._mined

    def prepare_source(
        self, records: list[ImageRecord]
    ) -> tuple[list[ImageRecord], np.ndarray]:
        prepared, counts = [], []
        for record in records:
            mined = self._mined.get(record.name, MinedImage())
            probabilities = estimate_probabilities(record, mined.teacher)
            is_face = probabilities >= _MIN_FACE_PROBABILITY
            proposals = weigh_proposals(
                record.boxes, probabilities, mined.proposals
            )
            self.proposals.append(proposals)
            prepared.append(record._replace(ignored=~is_face))
            counts.append(proposals.weights.sum())
        return prepared, np.array(counts)


def estimate_probabilities(
    record: ImageRecord, teacher: Detections
) -> np.ndarray:
    """Return :attr:`Proposals.probabilities`."""
    probabilities = np.where(record.ignored, np.nan, 1)
    ious = compute_ious(record.boxes, teacher.boxes)
    indices, teacher_indices = np.nonzero(ious >= _SAME_BOX_IOU)
    ramp = np.interp(
        teacher.scores[teacher_indices], _TEACHER_SCORE_RAMP, (0, 1)
    )
    priors = np.where(record.ignored[indices], _IGNORED_PRIOR, 1)
    probabilities[indices] = priors + _TEACHER_WEIGHT * (ramp - priors)
    return probabilities.astype(np.float32)


def weigh_proposals(
    labelled_boxes: np.ndarray, probabilities: np.ndarray, found: Detections
) -> Proposals:
    """Weigh the detections, and append the likely ones of (m, 4) corners."""
    scores = found.scores / _CLEAR_SCORE
    is_matched = compute_ious(found.boxes, labelled_boxes) >= MATCH_IOU
    is_known = ~np.isnan(probabilities)
    errors = np.where(is_matched[:, ~is_known].any(1), _IGNORED_ERROR, scores)
    targets = (is_matched * probabilities)[:, is_known].max(1, initial=0)
    is_face = targets > 0
    errors[is_face] = abs(targets - scores)[is_face].clip(*_FACE_ERROR_RANGE)
    sides = (labelled_boxes[:, 2:] - labelled_boxes[:, :2]).min(1)
    faces = labelled_boxes[
        (probabilities >= _MIN_FACE_PROBABILITY) & (sides >= _MIN_FACE_SIDE)
    ]
    return Proposals(
        np.concatenate((found.boxes, faces)),
        np.append(errors**_ERROR_POWER, [_LABELLED_FACE_WEIGHT] * len(faces)),
        probabilities,
    )
