"""FDDB (Jain and Learned-Miller, 2010), as it is downloaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmyolo.registry import DATASETS

from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.errors import InputError
from mmfacedet.formats import fddb
from mmfacedet.formats.blocks import BlockFile
from mmfacedet.structures.records import ImageRecord


@DATASETS.register_module()
class FDDBDataset(FaceDataset):
    """FDDB's folds. A face's box is its ellipse's axis-aligned box.

    Args:
        data_root: Holds ``FDDB-folds`` and the images.
        held_out_folds: Numbers from 1 to 10. In test mode only these folds are
            read, and otherwise only the others. By default all are read.
        **kwargs: As for :class:`FaceDataset`.
    """

    def __init__(
        self,
        data_root: str | Path,
        held_out_folds: Sequence[int] | int = (),
        **kwargs: Any,
    ) -> None:
        self.held_out_folds = np.ravel(held_out_folds).tolist()
        if not set(self.held_out_folds) <= set(range(1, 11)):
            raise InputError(
                f'held_out_folds takes 1 to 10, not {held_out_folds}'
            )
        root = Path(data_root).expanduser().absolute()
        images = str(fddb.find_image_directory(root))
        super().__init__(
            data_root=str(root), data_prefix={'img': images}, **kwargs
        )

    def load_records(self) -> list[ImageRecord]:
        faces = fddb.read_folds(self.data_root)
        held_out_names = self._read_held_out_names()
        return [
            ImageRecord(
                f'{name}.jpg',
                fddb.compute_enclosing_boxes(ellipses).astype(np.float32),
                np.zeros(len(ellipses), bool),
            )
            for name, ellipses in faces.items()
            if not held_out_names or (name in held_out_names) == self.test_mode
        ]

    def _read_held_out_names(self) -> set[str]:
        names: set[str] = set()
        for fold in self.held_out_folds:
            path = Path(self.data_root, f'FDDB-folds/FDDB-fold-{fold:02}.txt')
            names.update(BlockFile(path).read_image_names())
        return names

    def get_download_instructions(self) -> str:
        return fddb.DOWNLOAD
