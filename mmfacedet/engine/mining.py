"""Runs a detector over its training images, to find where it errs."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from mmengine.config import Config
from mmyolo.registry import DATASETS
from tqdm import tqdm

from mmfacedet.datasets.proposals import MATCH_IOU
from mmfacedet.errors import InputError
from mmfacedet.formats.proposals import MinedImage, format_proposals
from mmfacedet.inference.backends.base import Backend, get_second_stage
from mmfacedet.inference.batch.workers import (
    check_worker_count,
    map_in_workers,
)
from mmfacedet.inference.rescoring import score_crops
from mmfacedet.inference.single_scale import detect_single_scale
from mmfacedet.inference.windows import map_to_image
from mmfacedet.inference.zoom import select_zoom
from mmfacedet.media.atomic import atomic_write
from mmfacedet.media.images import read_image
from mmfacedet.second_stage import MIN_PROPOSAL_SCORE
from mmfacedet.structures.boxes import compute_ious
from mmfacedet.structures.detections import Detections, concatenate_detections
from mmfacedet.structures.records import ImageRecord

# This fraction of the images also has a window enlarged, to this side in
# pixels, which yields the false positives of high-resolution photos.
_ENLARGED_FRACTION, _WINDOW_SIDE = 0.4, 384
_ENLARGEMENT_RANGE, _MIN_ENLARGED_SCORE = (2, 6), 0.05
# The teacher scores a labelled box of at least this size, in pixels, unless it
# is a face that the detector finds with this score.
_MIN_TEACHER_SIZE, _CLEAR_SCORE = 20, 0.6


def mine_proposals(
    cfg: Config,
    backend: Backend,
    teacher: Backend | None = None,
    worker_count: int = 1,
) -> Path:
    """Write the file that the config's ``ProposalMixtureDataset`` reads.

    Args:
        teacher: Scores the doubtful boxes of the model-labelled images.
    """
    check_worker_count(worker_count)
    settings = dict(cfg.train_dataloader.dataset)
    if settings['type'] != 'ProposalMixtureDataset':
        raise InputError(
            f'{cfg.filename}: train_dataloader.dataset.type must be '
            f'ProposalMixtureDataset, not {settings["type"]}'
        )
    path = Path(settings['dataset']['data_root'], settings.pop('proposals'))
    settings.update(type='FaceMixtureDataset', cache_gb=0, pipeline=[])
    dataset = DATASETS.build(settings)
    mine_image = partial(_mine_image, backend, teacher, dataset.labelled_count)
    items = enumerate(dataset.records)
    lines = (
        map(mine_image, items)
        if worker_count == 1
        else map_in_workers(mine_image, items, worker_count)
    )
    with (
        atomic_write(path) as temporary_path,
        temporary_path.open('w', encoding='utf-8') as file,
    ):
        file.writelines(tqdm(lines, total=len(dataset.records), disable=None))
    return path


def _mine_image(
    backend: Backend,
    teacher: Backend | None,
    labelled_count: int,
    item: tuple[int, ImageRecord],
) -> str:
    """Return the line of a record, which comes with its index."""
    index, record = item
    image, rng = read_image(Path(record.name)), np.random.default_rng(index)
    parts = [_find_proposals(backend, image)]
    if rng.random() < _ENLARGED_FRACTION:
        parts.append(_detect_in_enlarged_window(backend, image, rng))
    mined = MinedImage(concatenate_detections(parts))
    if teacher and index >= labelled_count:
        doubtful = _select_doubtful(record, parts[0])
        scores = score_crops(teacher, image, doubtful)
        mined = mined._replace(teacher=replace(doubtful, scores=scores))
    return format_proposals(record.name, mined)


def _find_proposals(backend: Backend, image: np.ndarray) -> Detections:
    """Return the first stage's boxes, for a cascade with its final scores."""
    proposals = select_zoom(backend).find_candidates(
        backend, image, MIN_PROPOSAL_SCORE
    )
    if second_stage := get_second_stage(backend):
        refined = second_stage.refine_proposals(image, proposals)
        return replace(proposals, scores=refined.scores)
    return proposals


def _select_doubtful(record: ImageRecord, proposals: Detections) -> Detections:
    clear_boxes = proposals.boxes[proposals.scores >= _CLEAR_SCORE]
    is_clear = (compute_ious(record.boxes, clear_boxes) >= MATCH_IOU).any(1)
    labelled = Detections(record.boxes, np.zeros(len(record.boxes)))
    is_large = labelled.get_long_sides() >= _MIN_TEACHER_SIZE
    return labelled[is_large & (record.ignored | ~is_clear)]


def _detect_in_enlarged_window(
    backend: Backend, image: np.ndarray, rng: np.random.Generator
) -> Detections:
    scale = math.exp(rng.uniform(*np.log(_ENLARGEMENT_RANGE)))
    side = int(_WINDOW_SIDE / scale)
    top, left = (int(rng.integers(max(n - side, 1))) for n in image.shape[:2])
    window = cv2.resize(
        image[top : top + side, left : left + side],
        None,
        fx=scale,
        fy=scale,
        interpolation=cv2.INTER_CUBIC,
    )
    detections = detect_single_scale(
        backend, window, _MIN_ENLARGED_SCORE, None
    )
    return map_to_image(detections, (scale, scale), (left, top))
