"""The WIDER FACE protocol (Yang et al., CVPR 2016) on arrays.

The official evaluator walks each image's detections from the best down, once
for each subset. But a detection's matching face depends neither on the subset
nor on earlier matches. So all are matched once, and a face is detected at the
score of its best matching detection. No order, of images or of tied
detections, can change the result.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mmfacedet.evaluation.box_check import check_boxes
from mmfacedet.evaluation.coverage import (
    describe_coverage,
    validate_image_names,
)
from mmfacedet.evaluation.matches import Matches, get_image_indices
from mmfacedet.evaluation.score_outliers import (
    ScoreOutliers,
    find_score_outliers,
)
from mmfacedet.evaluation.widerface_overlap import match_faces
from mmfacedet.formats.blocks import format_location
from mmfacedet.formats.widerface_submission import locate_detection
from mmfacedet.formats.widerface_truth import SUBSETS, ImageGroundTruth
from mmfacedet.structures.detections import Detections

STEPS = 1000
#: The normalised scores at which the curves are sampled, 0.999 down to 0.
THRESHOLDS = 1 - np.arange(1, STEPS + 1) / STEPS
# Images per score histogram; bounds its memory at 1 MB.
_CHUNK_SIZE = 128


class Curve(NamedTuple):
    """One subset's result.

    Attributes:
        precision: (1000,) at ``THRESHOLDS``; 0 where nothing is detected.
        recall: (1000,) at ``THRESHOLDS``.
        faces: How many faces the subset counts. With none, all else is 0.
    """

    precision: np.ndarray
    recall: np.ndarray
    faces: int

    @property
    def ap(self) -> float:
        """The area under the precision envelope, as a fraction."""
        return float(_integrate_precision(self.precision, self.recall))


@dataclass(frozen=True)
class WiderFaceMatches(Matches):
    """The matches of the hard subset, and what the other two need.

    Attributes:
        subsets: (m, 3) bool, where easy, medium and hard count the face.
        retained: (n, 3) bool, where they take the detection as true or false.
        first: (n,) bool, true for the best detection on each face.
        steps: (n,) the first of ``THRESHOLDS`` that the detection reaches.
    """

    subsets: np.ndarray
    retained: np.ndarray
    first: np.ndarray
    steps: np.ndarray

    def compute_curves(
        self, subset: str, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Trace a subset's curve for r sets of images.

        Args:
            weights: (r, images), how often each set holds each image.

        Returns:
            (r, 1000) precision and recall, and the (r,) numbers of faces.
        """
        column = SUBSETS.index(subset)
        retained = self.retained[:, column]
        true_positive_counts = self._count_cumulatively(
            retained & self.first, weights
        )
        faces = weights @ np.bincount(
            self.face_images, self.subsets[:, column], len(self.names)
        )
        return (
            true_positive_counts
            / np.maximum(self._count_cumulatively(retained, weights), 1),
            true_positive_counts / np.maximum(faces, 1)[:, None],
            faces,
        )

    def _count_cumulatively(
        self, selected_mask: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Count, for each threshold, the selected detections that reach it."""
        image_indices = self.box_images[selected_mask]
        bin_indices = image_indices * STEPS + self.steps[selected_mask]
        counts = np.zeros((len(weights), STEPS))
        # Twice as fast as float64, and exact for a chunk's counts below 2**24.
        weights = weights.astype(np.float32)
        for start in range(0, len(self.names), _CHUNK_SIZE):
            chunk_weights = weights[:, start : start + _CHUNK_SIZE]
            first, end = image_indices.searchsorted(
                [start, start + _CHUNK_SIZE]
            )
            histogram = np.bincount(
                bin_indices[first:end] - start * STEPS,
                minlength=chunk_weights.shape[1] * STEPS,
            )
            counts += chunk_weights @ histogram.reshape(-1, STEPS).astype(
                np.float32
            )
        return counts.cumsum(axis=1)


class WiderFaceResult(NamedTuple):
    """The curves of easy, medium and hard, on ``images`` of ``total``."""

    curves: dict[str, Curve]
    images: int
    total: int
    matches: WiderFaceMatches

    @property
    def aps(self) -> dict[str, float]:
        return {subset: curve.ap for subset, curve in self.curves.items()}

    @property
    def metrics(self) -> dict[str, float | None]:
        """The APs, with None for a subset without faces."""
        return {
            subset: curve.ap if curve.faces else None
            for subset, curve in self.curves.items()
        }

    def compute_weighted_metrics(
        self, weights: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Give the (r,) ``metrics`` of (r, images) weights; NaN for None.

        Scores keep the normalisation of the whole set.
        """
        aps = {}
        for subset in SUBSETS:
            precision, recall, faces = self.matches.compute_curves(
                subset, weights
            )
            aps[subset] = np.where(
                faces, _integrate_precision(precision, recall), np.nan
            )
        return aps

    def __str__(self) -> str:
        scores = ', '.join(
            f'{subset} {curve.ap:.2%}' if curve.faces else f'no {subset} faces'
            for subset, curve in self.curves.items()
        )
        coverage = describe_coverage(self.images, self.total)
        return f'WIDER FACE AP: {scores} ({coverage})'


def evaluate_widerface(
    detections: Mapping[str, Detections],
    ground_truth: Mapping[str, ImageGroundTruth],
) -> WiderFaceResult:
    """Score the images in ``detections``; both are keyed ``event/stem``."""
    validate_image_names(detections, ground_truth)
    matches = _match_detections(detections, ground_truth)
    curves = _compute_curves(matches)
    return WiderFaceResult(curves, len(detections), len(ground_truth), matches)


def evaluate_submission(
    source: str,
    detections: Mapping[str, Detections],
    ground_truth: Mapping[str, ImageGroundTruth],
) -> WiderFaceResult:
    """Score what was read from ``source``, rejecting malformed boxes."""
    result = evaluate_widerface(detections, ground_truth)
    outliers = find_score_outliers(
        result.matches.scores,
        result.aps,
        partial(_compute_aps, result.matches),
    )
    if outliers:
        logging.getLogger(__name__).warning(
            _describe_outliers(source, ground_truth, result.matches, outliers)
        )
    check_boxes(
        source,
        detections,
        max((outliers.clipped_aps if outliers else result.aps).values()),
        lambda other: max(
            evaluate_widerface(other, ground_truth).aps.values()
        ),
    )
    return result


def _compute_curves(matches: WiderFaceMatches) -> dict[str, Curve]:
    image_weights = np.ones((1, len(matches.names)))
    curves = {}
    for subset in SUBSETS:
        [precision], [recall], [faces] = matches.compute_curves(
            subset, image_weights
        )
        curves[subset] = Curve(precision, recall, int(faces))
    return curves


def _compute_aps(
    matches: WiderFaceMatches, scores: np.ndarray
) -> dict[str, float]:
    """Return the APs for other (n,) scores that keep the same order."""
    curves = _compute_curves(
        replace(matches, steps=_get_threshold_indices(scores))
    )
    return {subset: curve.ap for subset, curve in curves.items()}


def _describe_outliers(
    source: str,
    ground_truth: Mapping[str, ImageGroundTruth],
    matches: WiderFaceMatches,
    outliers: ScoreOutliers,
) -> str:
    index = outliers.indices[0]
    image_index = matches.box_images[index]
    row_index = index - np.searchsorted(matches.box_images, image_index)
    location = locate_detection(
        source, ground_truth, matches.names[image_index], row_index
    )
    other_count = len(outliers.indices) - 1
    others = f' So are {other_count:,} more.' if other_count else ''
    low, high = outliers.inlier_range
    aps = ', '.join(f'{k} {v:.2%}' for k, v in outliers.clipped_aps.items())
    return (
        f'{format_location(*location)}: the score '
        f'{matches.scores[index]:g} is far '
        f'outside the range of the others, {low:g} to {high:g}.{others} The '
        'official min-max normalisation then lowers the AP. Clipped to that '
        f'range, the scores give {aps}.'
    )


def _match_detections(
    detections: Mapping[str, Detections],
    ground_truth: Mapping[str, ImageGroundTruth],
) -> WiderFaceMatches:
    names = sorted(detections)
    boxes = [detections[name].boxes for name in names]
    faces = [ground_truth[name].boxes for name in names]
    scores = np.concatenate([detections[n].scores for n in names], dtype=float)
    subsets = np.concatenate([ground_truth[name].counted for name in names])
    box_images = get_image_indices(boxes)

    gt_indices = match_faces(boxes, faces)
    matched_indices = np.flatnonzero(gt_indices >= 0)
    face_scores = np.full(len(subsets), -np.inf)
    np.maximum.at(
        face_scores, gt_indices[matched_indices], scores[matched_indices]
    )
    best = matched_indices[
        scores[matched_indices] == face_scores[gt_indices[matched_indices]]
    ]
    first = np.zeros(len(scores), bool)
    first[best[np.unique(gt_indices[best], return_index=True)[1]]] = True

    # The protocol skips images without any box.
    annotated = np.array([len(rows) > 0 for rows in faces])
    retained = np.repeat(annotated[box_images, None], len(SUBSETS), axis=1)
    retained[matched_indices] = subsets[gt_indices[matched_indices]]
    hard = SUBSETS.index('hard')
    return WiderFaceMatches(
        names=names,
        faces=np.concatenate(faces),
        face_images=get_image_indices(faces),
        counted=subsets[:, hard],
        face_scores=face_scores,
        boxes=np.concatenate(boxes),
        box_images=box_images,
        scores=scores,
        on_face=gt_indices >= 0,
        ignored=~retained[:, hard],
        true_positive_increments=(first & retained[:, hard]).astype(int),
        subsets=subsets,
        retained=retained,
        first=first,
        steps=_get_threshold_indices(scores),
    )


def _get_threshold_indices(scores: np.ndarray) -> np.ndarray:
    """Index the highest threshold that each normalised score reaches."""
    if not len(scores) or scores.min() == scores.max():
        return np.zeros(len(scores), np.intp)
    normalised = (scores - scores.min()) / (scores.max() - scores.min())
    return np.searchsorted(-THRESHOLDS, -normalised)


def _integrate_precision(
    precision: np.ndarray, recall: np.ndarray
) -> np.ndarray:
    """Integrate the precision envelope along the last axis."""
    envelope = np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
    return np.sum(np.diff(recall, prepend=0) * envelope, axis=-1)
