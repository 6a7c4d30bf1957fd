"""A coarse grid that turns scattered detections into a few regions."""

import cv2
import numpy as np

from mmfacedet.inference.windows import Window


class CellGrid:
    """Square cells over an image. Masks are (rows, columns) uint8, 0 or 1.

    Args:
        image: (h, w, 3); only its shape is read.
        cell_size: A cell's side, in the image's pixels.
    """

    def __init__(self, image: np.ndarray, cell_size: float) -> None:
        self.cell_size = cell_size
        self.image_size = np.array(image.shape[1::-1])
        counts = np.ceil((self.image_size - 1) / cell_size)
        self.cell_counts = counts.clip(1).astype(int)

    def mark_centres(self, boxes: np.ndarray) -> np.ndarray:
        """Return the mask of the cells with the centre of a box.

        Args:
            boxes: (n, 4) corners in the image's pixels.
        """
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        cells = (centres / self.cell_size).clip(0, self.cell_counts - 1)
        columns, rows = cells.astype(int).T
        mask = np.zeros(self.cell_counts[::-1], np.uint8)
        mask[rows, columns] = 1
        return mask

    def cover_with_windows(self, mask: np.ndarray) -> list[Window]:
        """Fill ``mask``, in place, to disjoint rectangles and return them."""
        while True:
            # Each component's left, top, width, height and area, in cells.
            components = cv2.connectedComponentsWithStats(mask)[2][1:]
            if (components[:, 2:4].prod(1) == components[:, 4]).all():
                break
            for left, top, width, height, _ in components:
                mask[top : top + height, left : left + width] = 1
        starts = components[:, :2]
        ends = starts + components[:, 2:4]
        ends = np.where(
            ends == self.cell_counts, self.image_size, ends * self.cell_size
        )
        corners = np.hstack((np.ceil(starts * self.cell_size), ends))
        return list(map(tuple, corners.astype(int).tolist()))


def dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask, np.ones((2 * radius + 1,) * 2, np.uint8))
