"""The sizes and positions of a data set's boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.labels import Labels
from mmfacedet.formats.validation.dataset import ImageEntry
from mmfacedet.formats.validation.images import ImageMetadata, inspect_image

POSITION_BINS = 20
_PERCENTILES = (0, 5, 25, 50, 75, 95, 100)


class BoxStatistics(NamedTuple):
    """The n faces that are not ignored, in m images.

    Attributes:
        sides: (n, 2) widths and heights in original pixels.
        centres: (n, 2) x and y as fractions of the image's width and height.
        face_counts: (m,) the faces of each image.
    """

    sides: np.ndarray
    centres: np.ndarray
    face_counts: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """(n,) the square root of each box's area, in pixels."""
        return np.sqrt(self.sides.prod(axis=1))

    def count_by_position(self) -> np.ndarray:
        """Count the centres in a grid over the image, as [row, column]."""
        x, y = self.centres.clip(0, 1).T
        counts = np.histogram2d(y, x, POSITION_BINS, [(0, 1), (0, 1)])[0]
        return counts.astype(int)

    def to_json(self) -> dict[str, Any]:
        widths, heights = self.sides.T
        values_by_key = {
            'size': self.sizes,
            'width': widths,
            'height': heights,
            'aspect_ratio': widths / heights,
            'centre_x': self.centres[:, 0],
            'centre_y': self.centres[:, 1],
            'faces_per_image': self.face_counts,
        }
        return {
            'images': len(self.face_counts),
            'faces': len(self.sides),
            'percentiles': {
                key: {
                    str(rank): round(float(np.percentile(values, rank)), 3)
                    for rank in _PERCENTILES
                }
                for key, values in values_by_key.items()
            },
            'position_counts': self.count_by_position().tolist(),
        }


def compute_box_statistics(
    root: str, entries: Sequence[ImageEntry]
) -> BoxStatistics:
    """Measure the boxes of valid images, whose names are below ``root``."""
    sides, centres = [], []
    for entry in entries:
        record = entry.record
        boxes = record.boxes[~record.ignored].astype(np.float64)
        image_size = _read_oriented_size(Path(root, record.name))
        sides.append(boxes[:, 2:] - boxes[:, :2])
        centres.append((boxes[:, :2] + boxes[:, 2:]) / 2 / image_size)
    face_counts = np.array(list(map(len, sides)))
    if not face_counts.any():
        raise InputError(
            f'{root}: no face in a valid image. `mmfacedet data check` shows '
            'the errors and the missing images.'
        )
    return BoxStatistics(
        np.concatenate(sides), np.concatenate(centres), face_counts
    )


def _read_oriented_size(path: Path) -> tuple[int, int]:
    """Return the width and height with the EXIF orientation applied."""
    metadata = inspect_image(Labels.create_background(str(path)), decode=False)
    if not isinstance(metadata, ImageMetadata):
        raise InputError(str(metadata))
    return metadata.size
