"""Draws training samples as the network gets them."""

from pathlib import Path

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.runner import set_random_seed
from mmyolo.registry import DATASETS, MODELS

from mmfacedet.datasets import face_collate

_COLUMNS, _ROWS, _GAP = 4, 3, 4
# BGR.
_FACE, _IGNORED, _LANDMARK = (0, 255, 0), (0, 140, 255), (255, 0, 255)


def draw_samples(cfg: Config, path: Path, seed: int = 0) -> None:
    """Save a sheet of samples after all augmentation, at their true size.

    Faces are green, ignored faces orange and landmarks magenta.
    """
    set_random_seed(seed)
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    indices = np.resize(np.random.permutation(len(dataset)), _COLUMNS * _ROWS)
    preprocessor = MODELS.build(cfg.model.data_preprocessor)
    batch = face_collate([dataset[index] for index in indices.tolist()])
    batch = preprocessor(batch, training=True)
    pixels = batch['inputs'] * preprocessor.std + preprocessor.mean
    if cfg.model.data_preprocessor.get('bgr_to_rgb'):
        pixels = pixels.flip(1)
    pixels = pixels.round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
    tiles = pixels.contiguous().numpy()

    rows = batch['data_samples']
    for key, colour in (
        ('ignored_bboxes_labels', _IGNORED),
        ('bboxes_labels', _FACE),
    ):
        for row in rows[key].numpy():
            tile, points = tiles[int(row[0])], row[2:].reshape(-1, 2)
            known = points[~np.isnan(points).any(1)]
            low, high, *landmarks = known.round().astype(int).tolist()
            cv2.rectangle(tile, low, high, colour)
            for point in landmarks:
                cv2.circle(tile, point, 1, _LANDMARK, cv2.FILLED)

    margins = (0, 0), (0, _GAP), (0, _GAP), (0, 0)
    framed = np.pad(tiles, margins, constant_values=255)
    sheet = np.vstack([np.hstack(list(x)) for x in np.split(framed, _ROWS)])
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix, sheet[:-_GAP, :-_GAP])[1].tofile(path)
