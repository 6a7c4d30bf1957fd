"""Sorts faces into the groups that recall is broken down by."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.evaluation.matches import Matches
from mmfacedet.formats.annotations.widerface import LAYOUTS
from mmfacedet.formats.blocks import BlockFile, get_image_key, xywh_to_xyxy

_HEIGHTS = (16, 32, 64, 128, 256)
ATTRIBUTES = {
    'blur': ['clear', 'normal blur', 'heavy blur'],
    'occlusion': ['unoccluded', 'partly occluded', 'heavily occluded'],
    'pose': ['typical pose', 'atypical pose'],
    'illumination': ['normal light', 'extreme light'],
}


class Grouping(NamedTuple):
    """The groups' ``labels``, and each face's (m,) index into them, or -1."""

    labels: list[str]
    members: np.ndarray

    def count_per_group(self, selected_mask: np.ndarray) -> np.ndarray:
        """Count the faces of (m,) bool ``selected_mask`` in each group."""
        members = self.members[selected_mask & (self.members >= 0)]
        return np.bincount(members, minlength=len(self.labels))


def group_by_size(matches: Matches) -> Grouping:
    """Group by height in original pixels, as WIDER FACE's subsets do."""
    labels = [
        f'under {_HEIGHTS[0]} px',
        *(f'{low}-{high - 1} px' for low, high in pairwise(_HEIGHTS)),
        f'{_HEIGHTS[-1]} px and up',
    ]
    heights = matches.faces[:, 3] - matches.faces[:, 1]
    return Grouping(labels, np.digitize(heights, _HEIGHTS))


def group_by_event(matches: Matches) -> Grouping:
    """Group by the directory in the images' ``event/stem`` names."""
    events = [name.partition('/')[0] for name in matches.names]
    labels, indices = np.unique(events, return_inverse=True)
    return Grouping(labels.tolist(), indices[matches.face_images])


def group_by_attributes(matches: Matches, path: Path) -> dict[str, Grouping]:
    """Group by the columns of ``wider_face_val_bbx_gt.txt``.

    The faces of an image that the file lacks, or gives other boxes for, are
    in no group.
    """
    columns = LAYOUTS[max(LAYOUTS)].split()
    blocks = BlockFile(path).read_blocks(LAYOUTS)
    annotated = {get_image_key(block.name, 2): block.rows for block in blocks}
    table = np.full((len(matches.faces), len(columns)), -1.0)
    starts = np.searchsorted(
        matches.face_images, range(len(matches.names) + 1)
    )
    for name, (start, end) in zip(
        matches.names, pairwise(starts), strict=True
    ):
        rows = annotated.get(name)
        if rows is not None and np.array_equal(
            xywh_to_xyxy(rows), matches.faces[start:end]
        ):
            table[start:end, : rows.shape[1]] = rows
    groupings = {}
    for key, labels in ATTRIBUTES.items():
        values = table[:, columns.index(key)]
        known = np.isin(values, range(len(labels)))
        groupings[key] = Grouping(
            labels, np.where(known, values, -1).astype(int)
        )
    return groupings
