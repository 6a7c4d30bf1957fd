"""WIDER FACE's overlap, and the face that each detection chooses by it."""

from collections.abc import Sequence

import numpy as np

from mmfacedet.evaluation.matches import get_image_indices

MIN_IOU = 0.5
# Detections matched at once; bounds the memory that their pairs take.
_CHUNK_SIZE = 4096


def match_faces(
    boxes: Sequence[np.ndarray], faces: Sequence[np.ndarray]
) -> np.ndarray:
    """Give each detection its image's face of highest IoU, if at least 0.5.

    IoU adds 1 to every width and height; of equals the first face wins. At
    0.5 a detection spans the face's centre, so only those faces are tried,
    found by bisection along one axis on which the images lie side by side.

    Args:
        boxes: Each image's (n, 4) detected corners, in pixels.
        faces: Each image's (m, 4) annotated corners, in pixels.

    Returns:
        For all detections in turn, an index into all faces in turn, or -1.
    """
    box, box_image = _concatenate_boxes(boxes)
    face, face_image = _concatenate_boxes(faces)
    gt_indices = np.full(len(box_image), -1)
    if not len(face_image):
        return gt_indices
    centres = (face[0] + face[2]) / 2
    left, right = centres.min() - 1, centres.max() + 1

    def map_to_shared_axis(x: np.ndarray, image: np.ndarray) -> np.ndarray:
        return image * (right - left) + x.clip(left, right)

    axis = map_to_shared_axis(centres, face_image)
    order = np.argsort(axis)
    axis = axis[order]
    first = np.searchsorted(axis, map_to_shared_axis(box[0] - 1, box_image))
    last = np.searchsorted(axis, map_to_shared_axis(box[2] + 1, box_image))
    for start in range(0, len(gt_indices), _CHUNK_SIZE):
        part = slice(start, start + _CHUNK_SIZE)
        counts = (last[part] - first[part]).clip(min=0)
        rows = start + np.repeat(np.arange(len(counts)), counts)
        shifts = np.repeat(first[part] - counts.cumsum() + counts, counts)
        columns = order[np.arange(len(rows)) + shifts]
        near = (box[1][rows] < face[3][columns] + 1) & (
            face[1][columns] < box[3][rows] + 1
        )
        rows, columns = rows[near], columns[near]
        ious = compute_paired_iou(box[:, rows], face[:, columns])
        match_mask = ious >= MIN_IOU
        rows, columns = rows[match_mask], columns[match_mask]
        ranked = np.lexsort((columns, -ious[match_mask], rows))
        matched_rows, best = np.unique(rows[ranked], return_index=True)
        gt_indices[matched_rows] = columns[ranked[best]]
    return gt_indices


def _concatenate_boxes(
    images: Sequence[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Return all boxes as (4, n) float64, and the (n,) image of each."""
    boxes = np.concatenate([b.T for b in images], axis=1, dtype=np.float64)
    return np.ascontiguousarray(boxes), get_image_indices(images)


def compute_paired_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """IoU of (4, n) corners, column by column, with inclusive pixels."""
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + 1
    intersection = sides.clip(min=0).prod(0)
    union = (
        (a[2:] - a[:2] + 1).prod(0)
        + (b[2:] - b[:2] + 1).prod(0)
        - intersection
    )
    return intersection / np.where(intersection > 0, union, 1)
