"""WIDER FACE (Yang, Luo, Loy and Tang, 2016), as it is downloaded."""

from pathlib import Path
from typing import Any

import numpy as np
from mmyolo.registry import DATASETS

from mmfacedet.datasets.face_dataset import FaceDataset
from mmfacedet.datasets.held_out import select_part
from mmfacedet.errors import InputError
from mmfacedet.evaluation.landmarks import match_landmarks
from mmfacedet.formats.annotations.retinaface import read_labels
from mmfacedet.formats.annotations.widerface import (
    ANNOTATIONS,
    HOME_PAGE,
    read_annotations,
)
from mmfacedet.structures.landmarks import LANDMARKS
from mmfacedet.structures.records import ImageRecord

LANDMARK_PAGE = (
    'https://github.com/deepinsight/insightface/tree/master/detection/'
    'retinaface'
)


@DATASETS.register_module()
class WiderFaceDataset(FaceDataset):
    """One split of the unpacked official archives.

    Args:
        data_root: Holds ``wider_face_split/`` and ``WIDER_<split>/images/``.
        split: ``'train'``, ``'val'`` or ``'test'``. By default val in test
            mode and train otherwise.
        landmark_file: RetinaFace's ``label.txt`` for the split. Boxes and
            ignore flags stay the official ones.
        subset: Keeps a seeded part of the images; the arguments of
            :func:`select_part`, such as ``dict(part='held_out')``.
        extra_ann_file: Annotations of further images, such as model-labelled
            ones, which lie in ``images/`` beside it. They have no landmarks
            and ``subset`` leaves them alone. Both files' paths may be
            relative to ``data_root``.
        **kwargs: As for :class:`FaceDataset`. ``ann_file`` and
            ``data_prefix`` replace the split's own.
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str | None = None,
        landmark_file: str | None = None,
        subset: dict | None = None,
        extra_ann_file: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.landmark_file = landmark_file
        self.subset = subset
        self.extra_ann_file = extra_ann_file
        self.split = split or ('val' if kwargs.get('test_mode') else 'train')
        if self.split not in ANNOTATIONS:
            raise InputError(f'split is train, val or test, not {split!r}')
        kwargs.setdefault('ann_file', ANNOTATIONS[self.split])
        kwargs.setdefault('data_prefix', {'img': f'WIDER_{self.split}/images'})
        super().__init__(data_root=str(data_root), **kwargs)

    def load_records(self) -> list[ImageRecord]:
        if not Path(self.ann_file).is_file():
            instructions = self._describe_download('wider_face_split.zip')
            raise InputError(f'{self.ann_file}: no such file. {instructions}')
        records = read_annotations(self.ann_file)
        if self.subset:
            records = select_part(records, **self.subset)
        if self.extra_ann_file:
            path = Path(self.data_root, self.extra_ann_file).absolute()
            records += [
                record._replace(name=str(path.parent / 'images' / record.name))
                for record in read_annotations(path)
            ]
        if self.landmark_file:
            path = Path(self.data_root, self.landmark_file)
            records = _attach_landmarks(records, path)
        return records

    def get_download_instructions(self) -> str:
        return self._describe_download(f'WIDER_{self.split}.zip')

    def _describe_download(self, archive: str) -> str:
        return (
            f'Download {archive} from {HOME_PAGE} and unpack it in '
            f'{self.data_root}, or name the right directory with --data-root. '
            'For data of your own, see `mmfacedet data check`.'
        )


def _attach_landmarks(
    records: list[ImageRecord], path: Path
) -> list[ImageRecord]:
    """Pair faces by overlap, since the two files' rows need not agree."""
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. Download RetinaFace's annotations from "
            f'{LANDMARK_PAGE} and unpack them there.'
        )
    labelled = {record.name: record for record in read_labels(path)}
    if not any(record.name in labelled for record in records):
        raise InputError(f"{path}: lists none of the data set's images")
    marked = []
    for record in records:
        source = labelled.get(record.name)
        if source is None or source.landmarks is None:
            shape = len(record.boxes), LANDMARKS, 2
            points = np.full(shape, np.nan, np.float32)
        else:
            points = match_landmarks(
                record.boxes, source.boxes, source.landmarks
            )
        marked.append(record._replace(landmarks=points))
    return marked
