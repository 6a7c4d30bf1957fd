"""Plans batches of views in worker processes, without touching pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch.utils.data import DataLoader, IterableDataset

from mmfacedet.datasets.transforms.tile_planner import ImageSource, TilePlanner
from mmfacedet.engine.resident.atlas import AtlasLayout


class BatchPlan(NamedTuple):
    """One batch, as small arrays.

    Attributes:
        tile_arrays: The result of :meth:`AtlasLayout.encode_tiles`.
        gt_rows: (n, 16) float32 view index, class, corners and landmarks, in
            view pixels, as ``FaceTargets.from_rows`` takes them.
        ignored_rows: (m, 6), likewise without landmarks.
    """

    tile_arrays: tuple[np.ndarray, np.ndarray, np.ndarray]
    gt_rows: np.ndarray
    ignored_rows: np.ndarray


class BatchPlanner(IterableDataset):
    """An endless sequence of :class:`BatchPlan`."""

    def __init__(
        self, source: ImageSource, planner: TilePlanner, batch_size: int
    ) -> None:
        self.source = source
        self.planner = planner
        self.batch_size = batch_size
        self.layout = AtlasLayout(source.sizes)

    def __iter__(self) -> Iterator[BatchPlan]:
        while True:
            yield self.plan_batch()

    def plan_batch(self) -> BatchPlan:
        views = [
            self.planner.plan_view(
                self.source, self.source.sample_image_index()
            )
            for _ in range(self.batch_size)
        ]
        columns = zip(*(view.labels[1:] for view in views), strict=True)
        boxes, ignored, landmarks = map(np.concatenate, columns)
        rows = np.zeros((len(boxes), 16), np.float32)
        face_counts = [len(view.labels.boxes) for view in views]
        rows[:, 0] = np.arange(self.batch_size).repeat(face_counts)
        rows[:, 2:6], rows[:, 6:] = boxes, landmarks.reshape(-1, 10)
        tile_arrays = self.layout.encode_tiles(
            [view.tiles for view in views], self.planner.size
        )
        return BatchPlan(tile_arrays, rows[~ignored], rows[ignored, :6])

    def start_workers(self, worker_count: int) -> Iterator[BatchPlan]:
        """Plan ahead in processes that ``torch.manual_seed`` seeds."""
        loader = DataLoader(
            self, None, num_workers=worker_count, collate_fn=BatchPlan._make
        )
        return iter(loader)
