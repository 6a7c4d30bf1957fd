"""The base of all face data sets."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.logging import print_log
from mmyolo.datasets.yolov5_coco import BatchShapePolicyDataset

from mmfacedet.datasets.image_cache import ImageCache
from mmfacedet.datasets.landmark_pipeline import apply_transforms
from mmfacedet.errors import InputError
from mmfacedet.media.images import read_image_size
from mmfacedet.structures.records import ImageRecord


class FaceDataset(BatchShapePolicyDataset):
    """Turns a reader's records into samples for our pipelines and MMYOLO's.

    Subclasses implement :meth:`load_records`. Every image's header is read on
    construction, so a missing file shows before training starts. A sample's
    ``img_id`` indexes ``records``, ``images`` and their (width, height)
    ``sizes``.

    Args:
        cache_gb: Memory for decoded images, in GiB for each training process.
        **kwargs: As for mmengine's ``BaseDataset``; ``data_prefix['img']`` is
            the directory that the records' names are relative to.
    """

    METAINFO: ClassVar = {'classes': ('face',), 'palette': [(0, 255, 0)]}

    def __init__(self, cache_gb: float = 0, **kwargs: Any) -> None:
        self.cache_gb = cache_gb
        super().__init__(**kwargs)

    def load_records(self) -> list[ImageRecord]:
        """Read the annotations."""
        raise NotImplementedError

    def get_labels(self, index: int) -> np.ndarray:
        """Return the (n,) int64 class indices of a record's boxes."""
        return np.zeros(len(self.records[index].boxes), np.int64)

    def get_download_instructions(self) -> str:
        """Return where to download the images, as a sentence."""
        return 'Check the data root.'

    def get_image_path(self, index: int) -> Path:
        return Path(self.data_prefix['img'], self.records[index].name)

    def sample_image_index(self) -> int:
        """Return a random ``img_id``, for a mosaic's further images."""
        return self.get_data_info(np.random.randint(len(self)))['img_id']

    def prepare_data(self, idx: int) -> Any:
        results = self.get_data_info(idx)
        if not self.test_mode:
            results['dataset'] = self
        return apply_transforms(self.pipeline.transforms, results)

    def load_data_list(self) -> list[dict]:
        self.records = self.load_records()
        if not self.records:
            raise InputError(f'{self.ann_file}: lists no images')
        paths = [
            self.get_image_path(index) for index in range(len(self.records))
        ]
        self._check_present(paths)
        self.sizes = sizes = [read_image_size(path) for path in paths]
        self.images = ImageCache(paths, sizes, int(self.cache_gb * 2**30))
        self._log_counts()
        samples = [
            dict(
                img_id=index,
                img_path=str(paths[index]),
                width=sizes[index][0],
                height=sizes[index][1],
                instances=[
                    dict(bbox=box, bbox_label=label, ignore_flag=int(ignored))
                    for box, label, ignored in zip(
                        record.boxes.tolist(),
                        self.get_labels(index).tolist(),
                        record.ignored,
                        strict=True,
                    )
                ],
            )
            for index, record in enumerate(self.records)
        ]
        for sample, record in zip(samples, self.records, strict=True):
            if record.landmarks is not None:
                sample['gt_landmarks'] = record.landmarks
        return samples

    def _check_present(self, paths: list[Path]) -> None:
        directory = Path(self.data_prefix['img'])
        if not directory.is_dir():
            raise InputError(
                f'{directory}: no such directory. '
                f'{self.get_download_instructions()}'
            )
        missing = [path for path in paths if not path.is_file()]
        if missing:
            raise InputError(
                f'{len(missing):,} of {len(paths):,} listed images are '
                f'missing, first {missing[0]}. '
                f'{self.get_download_instructions()}'
            )

    def _get_description(self) -> str:
        return str(self.data_prefix['img'])

    def _log_counts(self) -> None:
        boxes = sum(len(record.boxes) for record in self.records)
        ignored = sum(int(record.ignored.sum()) for record in self.records)
        faceless = sum(not len(record.boxes) for record in self.records)
        print_log(
            f'{self._get_description()}: {len(self.records):,} images '
            f'({faceless:,} without faces), {boxes - ignored:,} faces, '
            f'{ignored:,} more ignored',
            logger='current',
        )
