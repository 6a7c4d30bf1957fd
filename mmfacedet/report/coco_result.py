"""COCO's AP with the matches, curves and resampling that a report needs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pycocotools.mask import iou
from scipy.sparse import csr_array

from mmfacedet.evaluation.coco import MIN_IOU, run_cocoeval
from mmfacedet.evaluation.coverage import describe_coverage
from mmfacedet.evaluation.matches import (
    Matches,
    get_image_indices,
    rank_scores,
)
from mmfacedet.formats.blocks import xyxy_to_xywh
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord

#: Where COCO samples the precision envelope.
RECALL_LEVELS = np.linspace(0, 1, 101)


class CocoReportResult(NamedTuple):
    """The scores of n detections at the ten IoU thresholds 0.5 to 0.95.

    Attributes:
        images: How many images were scored, of ``total``.
        matches: At IoU 0.5.
        precision: (10, 101) the envelopes at ``RECALL_LEVELS``.
        ranked_images: (n,) each detection's image, by descending score.
        true_positive_mask: (10, n) bool, in the same order.
        retained_mask: (10, n) bool, false for those on an ignored face.
    """

    images: int
    total: int
    matches: Matches
    precision: np.ndarray
    ranked_images: np.ndarray
    true_positive_mask: np.ndarray
    retained_mask: np.ndarray

    @property
    def metrics(self) -> dict[str, float]:
        """The values of ``FaceCocoMetric``."""
        return {
            'ap50': float(self.precision[0].mean()),
            'ap50_95': float(self.precision.mean()),
        }

    def compute_weighted_metrics(
        self, weights: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Give the (r,) ``metrics`` of (r, images) repeat counts."""
        matches = self.matches
        face_counts = weights @ np.bincount(
            matches.face_images, matches.counted, self.images
        )
        aps = np.array(
            [
                self._compute_weighted_ap(index, weights, face_counts)
                for index in range(len(self.precision))
            ]
        )
        aps[:, face_counts == 0] = np.nan
        return {'ap50': aps[0], 'ap50_95': aps.mean(axis=0)}

    def _compute_weighted_ap(
        self, iou_index: int, weights: np.ndarray, face_counts: np.ndarray
    ) -> np.ndarray:
        # The envelope depends only on the points at true positives.
        ranks = np.flatnonzero(self.true_positive_mask[iou_index])
        if not len(ranks):
            return np.zeros(len(weights))
        retained = np.flatnonzero(
            self.retained_mask[iou_index, : ranks[-1] + 1]
        )
        indices = self.ranked_images[retained], ranks.searchsorted(retained)
        increments = csr_array(
            (np.ones(len(retained)), indices), (self.images, len(ranks))
        )
        detection_counts = (weights @ increments).cumsum(axis=1)
        true_counts = weights[:, self.ranked_images[ranks]].cumsum(axis=1)
        precision = true_counts / np.maximum(detection_counts, 1)
        envelopes = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        recalls = true_counts / np.maximum(face_counts, 1)[:, None]
        return np.array(
            [
                np.append(envelope, 0)[recall.searchsorted(RECALL_LEVELS)]
                for envelope, recall in zip(envelopes, recalls, strict=True)
            ]
        ).mean(axis=1)

    def __str__(self) -> str:
        return 'COCO AP50 {ap50:.2%}, AP50:95 {ap50_95:.2%} ({})'.format(
            describe_coverage(self.images, self.total), **self.metrics
        )


def evaluate_labelled_images(
    detections: Mapping[str, Detections],
    ground_truth: Mapping[str, ImageRecord],
) -> CocoReportResult:
    """Score the images in ``detections``, which hold a face and a box."""
    names = sorted(detections)
    predictions = [detections[name] for name in names]
    records = [ground_truth[name] for name in names]
    scores = np.concatenate([each.scores for each in predictions])
    order, _ = rank_scores(scores)
    ranks = np.argsort(order)
    evaluator = run_cocoeval(predictions, records, ranks)

    # By rank: the matched face's 1-based index, or 0.
    face_ids = np.zeros((len(evaluator.params.iouThrs), len(scores)), np.int32)
    retained_mask = np.zeros(face_ids.shape, bool)
    for group in filter(None, evaluator.evalImgs):
        group_ranks = -np.array(group['dtScores'], int)
        face_ids[:, group_ranks] = group['dtMatches']
        retained_mask[:, group_ranks] = np.logical_not(group['dtIgnore'])
    true_positive_mask = retained_mask & (face_ids > 0)

    faces = np.concatenate([record.boxes for record in records])
    face_scores = np.full(len(faces), -np.inf)
    matched = true_positive_mask[0]
    face_scores[face_ids[0, matched] - 1] = scores[order][matched]
    box_images = get_image_indices(predictions)
    matches = Matches(
        names=names,
        faces=faces,
        face_images=get_image_indices([record.boxes for record in records]),
        counted=~np.concatenate([record.ignored for record in records]),
        face_scores=face_scores,
        boxes=np.concatenate([each.boxes for each in predictions]),
        box_images=box_images,
        scores=scores,
        on_face=np.concatenate(
            list(map(_get_overlap_mask, predictions, records))
        ),
        ignored=~retained_mask[0, ranks],
        true_positive_increments=matched[ranks].astype(int),
    )
    return CocoReportResult(
        len(names),
        len(ground_truth),
        matches,
        evaluator.eval['precision'].reshape(len(face_ids), -1),
        box_images[order],
        true_positive_mask,
        retained_mask,
    )


def _get_overlap_mask(
    detections: Detections, record: ImageRecord
) -> np.ndarray:
    """Return (n,) bool, true where a detection overlaps any face enough."""
    if not len(detections) or not len(record.boxes):
        return np.zeros(len(detections), bool)
    overlaps = iou(
        xyxy_to_xywh(detections.boxes),
        xyxy_to_xywh(record.boxes),
        record.ignored.astype(np.uint8),
    )
    return (overlaps >= MIN_IOU).any(axis=1)
