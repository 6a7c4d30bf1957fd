"""COCO's AP for crowds, by pycocotools and with no cap on detections.

pycocotools tries every detection against every face of an image in Python,
ten times over. Boxes that no chain of IoU >= 0.5 links cannot affect each
other, so each linked group is handed to it as an image of its own. Scores
become ranks, which keeps ties in their order. Detections linked to nothing are
most of all and false at every IoU, so they join after the matching, as arrays.
The AP is unchanged.
"""

import contextlib
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pycocotools.mask import iou
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import xyxy_to_xywh
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord

MIN_IOU = 0.5
# The groups of the detections and of the faces that are linked to nothing.
_UNMATCHED_DETECTIONS, _UNMATCHED_FACES = -2, -1


class CocoResult(NamedTuple):
    """Scores as fractions.

    Precision and recall are at IoU 0.5, for the detections that score at
    least ``score_threshold``, which is chosen for the highest F1.
    """

    precision: float
    recall: float
    score_threshold: float
    ap50: float
    ap50_95: float

    def __str__(self) -> str:
        return (
            f'COCO AP50 {self.ap50:.2%}, AP50:95 {self.ap50_95:.2%}; '
            f'precision {self.precision:.2%} and recall {self.recall:.2%} at '
            f'IoU 0.5 and score >= {self.score_threshold:.3f} (best F1)'
        )


def evaluate_coco(
    detections: Sequence[Detections], ground_truth: Sequence[ImageRecord]
) -> CocoResult:
    """Score each image's detections; ignored faces are COCO's crowds."""
    valid_face_count = sum(
        int((~record.ignored).sum()) for record in ground_truth
    )
    if not valid_face_count:
        raise InputError(
            'COCO scores need annotated faces, and these images have none. '
            'Does the test pipeline load the annotations?'
        )
    scores = np.concatenate(
        [image_detections.scores for image_detections in detections]
    )
    if not len(scores):
        return CocoResult(0.0, 0.0, 0.0, 0.0, 0.0)
    order = np.argsort(-scores, kind='stable')
    evaluator = run_cocoeval(detections, ground_truth, np.argsort(order))
    envelopes = evaluator.eval['precision']

    # At IoU 0.5, and by rank.
    true_positive_mask, retained = np.zeros((2, len(scores)), bool)
    for group in filter(None, evaluator.evalImgs):
        ranks = -np.array(group['dtScores'], int)
        retained[ranks] = np.logical_not(group['dtIgnore'][0])
        true_positive_mask[ranks] = retained[ranks] & (
            group['dtMatches'][0] > 0
        )
    scores = scores[order]
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    true_positive_counts, detection_counts = (
        true_positive_mask.cumsum()[ends],
        retained.cumsum()[ends],
    )
    best = np.argmax(
        true_positive_counts / (detection_counts + valid_face_count)
    )
    return CocoResult(
        precision=float(
            true_positive_counts[best] / max(detection_counts[best], 1)
        ),
        recall=float(true_positive_counts[best] / valid_face_count),
        score_threshold=float(scores[ends[best]]),
        ap50=float(envelopes[0].mean()),
        ap50_95=float(envelopes.mean()),
    )


def run_cocoeval(
    detections: Sequence[Detections],
    ground_truth: Sequence[ImageRecord],
    ranks: np.ndarray,
) -> COCOeval:
    boxes = [
        xyxy_to_xywh(image_detections.boxes) for image_detections in detections
    ]
    faces = [xyxy_to_xywh(record.boxes) for record in ground_truth]
    crowds = [record.ignored.astype(np.uint8) for record in ground_truth]
    box_groups, face_groups = _find_connected_groups(boxes, faces, crowds)
    linked = box_groups != _UNMATCHED_DETECTIONS
    face_columns = np.concatenate(faces), face_groups, np.concatenate(crowds)
    box_columns = (
        np.concatenate(boxes)[linked],
        box_groups[linked],
        -ranks[linked],
    )
    # pycocotools reports its progress with print.
    with contextlib.redirect_stdout(io.StringIO()):
        evaluator = COCOeval(
            _build_coco_index(*face_columns, 'iscrowd'),
            _build_coco_index(*box_columns, 'score'),
            'bbox',
        )
        params = evaluator.params
        params.imgIds = np.union1d(
            [_UNMATCHED_DETECTIONS], face_groups
        ).tolist()
        params.maxDets = [len(ranks)]
        params.areaRng, params.areaRngLbl = params.areaRng[:1], ['all']
        evaluator.evaluate()
        unmatched_mask = np.zeros((len(params.iouThrs), (~linked).sum()), bool)
        # Group ids ascend, so the entry of unmatched detections is first.
        evaluator.evalImgs[0] = {
            'dtScores': -ranks[~linked],
            'dtMatches': unmatched_mask,
            'dtIgnore': unmatched_mask,
            'gtIgnore': np.empty(0),
        }
        evaluator.accumulate()
    return evaluator


def _find_connected_groups(
    boxes: Sequence[np.ndarray],
    faces: Sequence[np.ndarray],
    crowds: Sequence[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Number the groups of all detections and of all faces (x, y, w, h)."""
    total = sum(map(len, boxes))
    first = np.array([0, total])
    links = [np.empty((0, 2), int)]
    for image_detections, annotated, crowd in zip(
        boxes, faces, crowds, strict=True
    ):
        if len(image_detections) and len(annotated):
            close = iou(image_detections, annotated, crowd) >= MIN_IOU
            links.append(first + np.argwhere(close))
        first = first + np.array([len(image_detections), len(annotated)])
    edges = np.concatenate(links).T
    graph = coo_matrix(
        (np.ones(edges.shape[1]), tuple(edges)), shape=(first[1], first[1])
    )
    _, groups = connected_components(graph, directed=False)
    isolated_mask = np.bincount(groups)[groups] == 1
    return (
        np.where(isolated_mask[:total], _UNMATCHED_DETECTIONS, groups[:total]),
        np.where(isolated_mask[total:], _UNMATCHED_FACES, groups[total:]),
    )


def _build_coco_index(
    boxes: np.ndarray, groups: np.ndarray, values: np.ndarray, key: str
) -> COCO:
    """Index boxes by group, each with its value under ``key``."""
    entries = zip(
        boxes.tolist(), groups.tolist(), values.tolist(), strict=True
    )
    coco = COCO()
    coco.dataset = {
        'images': [{'id': group} for group in np.unique(groups).tolist()],
        'categories': [{'id': 1}],
        # Only the range "all" is scored, so any area serves.
        'annotations': [
            {
                'id': number,
                'image_id': group,
                'category_id': 1,
                'bbox': box,
                'area': 1,
                key: value,
            }
            for number, (box, group, value) in enumerate(entries, 1)
        ],
    }
    coco.createIndex()
    return coco
