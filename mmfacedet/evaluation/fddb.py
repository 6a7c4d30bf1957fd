"""The FDDB protocol (Jain and Learned-Miller, 2010) on arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.evaluation.assignment import UNMATCHED, iterate_matchings
from mmfacedet.evaluation.box_check import check_boxes
from mmfacedet.evaluation.coverage import (
    describe_coverage,
    validate_image_names,
)
from mmfacedet.evaluation.fddb_overlap import (
    compute_box_overlaps,
    compute_ellipse_overlaps,
)
from mmfacedet.evaluation.matches import (
    Matches,
    get_image_indices,
    rank_scores,
)
from mmfacedet.formats.fddb import EllipseDetections, compute_enclosing_boxes
from mmfacedet.media.output_directory import OutputDirectory
from mmfacedet.structures.detections import Detections

MIN_IOU = 0.5
FALSE_POSITIVES = 1000
#: The name of the detection file in a directory that ``FDDBMetric`` writes.
DETECTION_FILE = 'detections.txt'
CURVE_FILES = ('DiscROC.txt', 'ContROC.txt')


@dataclass(frozen=True)
class FDDBMatches(Matches):
    """Ellipses appear as their enclosing boxes, detections best first.

    Attributes:
        overlaps: For each image, the IoU of its detections and its faces.
        iou_increments: (n,) what each detection adds to the matches' IoU.
    """

    overlaps: list[np.ndarray]
    iou_increments: np.ndarray

    def judge(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        # A further detection may change a pair, so each threshold is matched.
        detected_mask = np.zeros(len(self.faces), bool)
        false_positive_mask = self.scores >= threshold
        first_box = first_face = 0
        for overlaps in self.overlaps:
            box_count, face_count = overlaps.shape
            kept_mask = false_positive_mask[first_box : first_box + box_count]
            matchings = list(iterate_matchings(overlaps[kept_mask]))
            matched_rows = matchings[-1][1] if matchings else []
            for column, row in enumerate(matched_rows):
                if row != UNMATCHED and overlaps[row, column] > MIN_IOU:
                    false_positive_mask[first_box + row] = False
                    detected_mask[first_face + column] = True
            first_box += box_count
            first_face += face_count
        return detected_mask, false_positive_mask


class FDDBResult(NamedTuple):
    """Both ROC curves, with a point for each distinct score, highest first.

    Attributes:
        thresholds: (k,) the scores.
        false_positives: (k,) counts, shared by both curves.
        discrete: (k,) the fraction of faces matched with IoU above 0.5.
        continuous: (k,) the sum of all matches' IoU over the number of faces.
        images: How many images were scored, of ``total``.
        shape: What was detected: ``boxes`` or ``ellipses``.
        matches: The match result of each face and detection.
    """

    thresholds: np.ndarray
    false_positives: np.ndarray
    discrete: np.ndarray
    continuous: np.ndarray
    images: int
    total: int
    shape: str
    matches: FDDBMatches

    @property
    def recall(self) -> float:
        """The highest discrete rate, at any number of false positives."""
        return float(self.discrete.max(initial=0))

    def get_rates(self, limit: int = FALSE_POSITIVES) -> dict[str, float]:
        """Read both curves at their last point within ``limit`` errors."""
        last = np.flatnonzero(self.false_positives <= limit)[-1:]
        # The sum over no point is the curves' origin.
        return {
            'discrete': float(self.discrete[last].sum()),
            'continuous': float(self.continuous[last].sum()),
            'false_positives': int(self.false_positives[last].sum()),
        }

    @property
    def metrics(self) -> dict[str, float]:
        """Both rates at 1,000 false positives."""
        rates = self.get_rates()
        return {key: rates[key] for key in ('discrete', 'continuous')}

    def compute_weighted_metrics(
        self, weights: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Give the (r,) ``metrics`` of (r, images) weights."""
        matches = self.matches
        order, ends = rank_scores(matches.scores)
        images = matches.box_images[order]
        increments = np.stack(
            [matches.true_positive_increments, matches.iou_increments]
        )[:, order]
        false_positive_increments = 1 - matches.true_positive_increments[order]
        sums = np.zeros((len(weights), 2))
        for row, counts in zip(sums, weights, strict=True):
            repeat_counts = counts[images]
            within = ends[
                (repeat_counts * false_positive_increments).cumsum()[ends]
                <= FALSE_POSITIVES
            ]
            stop = within.max(initial=-1) + 1
            row[:] = increments[:, :stop] @ repeat_counts[:stop]
        faces = weights[:, matches.face_images].sum(axis=1)
        discrete, continuous = sums.T / np.maximum(faces, 1)
        return {'discrete': discrete, 'continuous': continuous}

    def write_curves(
        self, directory: str | Path, overwrite: bool = False
    ) -> None:
        """Write ``DiscROC.txt`` and ``ContROC.txt`` in the official layout.

        Args:
            overwrite: Replace such files even if mmfacedet did not write them.
        """
        output = OutputDirectory(directory, overwrite)
        paths = [output.root / name for name in CURVE_FILES]
        output.check_replaceable(paths)
        curves = (
            np.c_[self.discrete, self.false_positives, self.thresholds],
            np.c_[self.continuous, self.false_positives],
        )
        row_formats = '%.6g %d %.9g', '%.6g %d'
        for path, curve, row_format in zip(
            paths, curves, row_formats, strict=True
        ):
            with output.write(path) as temporary_path:
                np.savetxt(temporary_path, curve[::-1], row_format)

    def __str__(self) -> str:
        return (
            'FDDB true positive rate at {false_positives:,} false positives: '
            'discrete {discrete:.2%}, continuous {continuous:.2%} ({}, {})'
        ).format(
            self.shape,
            describe_coverage(self.images, self.total),
            **self.get_rates(),
        )


def evaluate_fddb(
    detections: Mapping[str, Detections | EllipseDetections],
    ground_truth: Mapping[str, np.ndarray],
    sizes: Mapping[str, tuple[int, int]],
) -> FDDBResult:
    """Score the images in ``detections``, all folds pooled.

    Args:
        detections: Boxes or ellipses for each image.
        ground_truth: Each image's (m, 5) annotated ellipses.
        sizes: Each scored image's width and height.
    """
    validate_image_names(detections, ground_truth)
    matches = _match_detections(detections, ground_truth, sizes)
    order, ends = rank_scores(matches.scores)
    increments = matches.true_positive_increments[order]
    true_positive_counts = increments.cumsum()[ends]
    faces = max(len(matches.faces), 1)
    region_types = {type(regions) for regions in detections.values()}
    return FDDBResult(
        thresholds=matches.scores[order][ends],
        false_positives=ends + 1 - true_positive_counts,
        discrete=true_positive_counts / faces,
        continuous=matches.iou_increments[order].cumsum()[ends] / faces,
        images=len(detections),
        total=len(ground_truth),
        shape='ellipses' if EllipseDetections in region_types else 'boxes',
        matches=matches,
    )


def evaluate_file(
    source: str,
    detections: Mapping[str, Detections | EllipseDetections],
    ground_truth: Mapping[str, np.ndarray],
    sizes: Mapping[str, tuple[int, int]],
) -> FDDBResult:
    """Score what was read from ``source``, rejecting malformed rows."""
    result = evaluate_fddb(detections, ground_truth, sizes)
    if result.shape == 'boxes':
        check_boxes(
            source,
            cast('Mapping[str, Detections]', detections),
            result.recall,
            lambda other: evaluate_fddb(other, ground_truth, sizes).recall,
        )
    elif not result.recall:
        raise InputError(
            f'{source}: no detection matches a face. Six columns must be '
            '"a b angle cx cy score", in pixels and radians.'
        )
    return result


def _match_detections(
    detections: Mapping[str, Detections | EllipseDetections],
    ground_truth: Mapping[str, np.ndarray],
    sizes: Mapping[str, tuple[int, int]],
) -> FDDBMatches:
    # Fixed orders, here and among ties, make the result repeat exactly.
    names = sorted(detections)
    boxes, scores, overlaps, face_scores, on_face = [], [], [], [], []
    for name in names:
        image_detections = detections[name]
        regions = (
            image_detections.ellipses
            if isinstance(image_detections, EllipseDetections)
            else image_detections.boxes
        )
        image_scores = image_detections.scores
        order = np.lexsort((*regions.T, -image_scores))
        regions, image_scores = regions[order], image_scores[order]
        if isinstance(detections[name], EllipseDetections):
            overlap = compute_ellipse_overlaps(
                regions, ground_truth[name], sizes[name]
            )
            regions = compute_enclosing_boxes(regions)
        else:
            overlap = compute_box_overlaps(
                regions, ground_truth[name], sizes[name]
            )
        match_mask = overlap > MIN_IOU
        candidate_scores = np.where(match_mask, image_scores[:, None], -np.inf)
        face_scores.append(candidate_scores.max(axis=0, initial=-np.inf))
        on_face.append(match_mask.any(axis=1))
        boxes.append(regions)
        scores.append(image_scores)
        overlaps.append(overlap)

    true_positive_increments, iou_increments = np.concatenate(
        list(map(_compute_match_increments, overlaps))
    ).T
    faces = compute_enclosing_boxes(
        np.concatenate([ground_truth[name] for name in names])
    )
    return FDDBMatches(
        names=names,
        faces=faces,
        face_images=get_image_indices(face_scores),
        counted=np.ones(len(faces), bool),
        face_scores=np.concatenate(face_scores, dtype=float),
        boxes=np.concatenate(boxes),
        box_images=get_image_indices(boxes),
        scores=np.concatenate(scores, dtype=float),
        on_face=np.concatenate(on_face),
        ignored=np.zeros(len(true_positive_increments), bool),
        true_positive_increments=true_positive_increments.astype(int),
        overlaps=overlaps,
        iou_increments=iou_increments,
    )


def _compute_match_increments(overlaps: np.ndarray) -> np.ndarray:
    """Return what each detection adds to the best matching of those before it.

    Args:
        overlaps: (n, m) IoU of detections, best first, and faces.

    Returns:
        (n, 2) changes in the matches above 0.5 and in the sum of their IoU.
    """
    increments = np.zeros((len(overlaps), 2))
    previous_count, previous_sum = 0, 0.0
    for new_row, matched_rows in iterate_matchings(overlaps):
        ious = [
            overlaps.item(row, column)
            for column, row in enumerate(matched_rows)
            if row != UNMATCHED
        ]
        count, iou_sum = sum(iou > MIN_IOU for iou in ious), sum(ious)
        increments[new_row] = count - previous_count, iou_sum - previous_sum
        previous_count, previous_sum = count, iou_sum
    return increments
