"""A smoke run through training and testing, on a composed data set."""

import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmfacedet.config.loading import load_config
from mmfacedet.datasets.toy_crowds import write_toy_crowds
from mmfacedet.engine.runner import FaceRunner
from mmfacedet.engine.test import test
from mmfacedet.formats.widerface_submission import read_submission
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.faces import Faces
from mmfacedet.media.images import read_image
from mmfacedet.media.output_directory import OutputDirectory
from mmfacedet.shipped import EXAMPLE_PHOTO

DRAWN_SCORE = 0.3
_DRAWING_NAMES = {'picture': 'trained.png', 'shipped_picture': 'shipped.png'}


class _Progress(Hook):
    """One short line every few epochs, in place of the full log."""

    def after_train_epoch(self, runner: Runner) -> None:
        if self.every_n_epochs(runner, 5):
            loss = runner.message_hub.get_scalar('train/loss').mean(16)
            print(
                f'epoch {runner.epoch + 1}/{runner.max_epochs}: '
                f'loss {loss:.3f}',
                flush=True,
            )


def run_demo(
    work_dir: Path, epochs: int | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """Compose, train, test and draw.

    Args:
        overwrite: Whether files that no earlier demo wrote may be replaced.

    Returns:
        The three APs, and the paths ``checkpoint``, ``picture`` and
        ``shipped_picture``, which shows the ``photo_face_count`` faces that
        the bundled model detects in a real photo.
    """
    data = work_dir / 'toy_crowds'
    directory = OutputDirectory(work_dir, overwrite)
    directory.check_replaceable(
        work_dir / name for name in _DRAWING_NAMES.values()
    )
    _write_data(directory, data)
    settings = {
        'work_dir': str(work_dir),
        'log_level': 'ERROR',
        'randomness.seed': 0,
        'test_evaluator.submission_dir': str(work_dir / 'detections'),
    }
    cfg = load_config('demo_face', settings, data)
    cfg.train_cfg.max_epochs = epochs or cfg.train_cfg.max_epochs
    runner = FaceRunner.from_cfg(cfg)
    runner.register_hook(_Progress())
    runner.train()
    checkpoint = work_dir / f'epoch_{runner.epoch}.pth'
    cfg.visualizer.name = 'test'  # One process may use a name only once.
    metrics = test(cfg, checkpoint)
    images = data / 'WIDER_val/images'
    names = [f'{p.parent.name}/{p.stem}' for p in images.glob('*/*.jpg')]
    detections = read_submission(work_dir / 'detections', names)
    tiles = []
    for name in sorted(names)[:4]:
        tile = cv2.resize(read_image(images / f'{name}.jpg'), None, None, 2, 2)
        boxes, scores = detections[name].boxes, detections[name].scores
        faces = Faces(2 * boxes, scores, None, tile)
        tiles.append(faces[scores >= DRAWN_SCORE].draw())
    photo_faces = FaceDetector()(EXAMPLE_PHOTO)
    drawings = {
        'picture': np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]),
        'shipped_picture': photo_faces.draw(),
    }
    paths = {key: work_dir / name for key, name in _DRAWING_NAMES.items()}
    directory.write_files(
        {
            paths[key]: cv2.imencode('.png', drawing)[1].tobytes()
            for key, drawing in drawings.items()
        }
    )
    paths['checkpoint'] = checkpoint
    results = metrics | {'photo_face_count': len(photo_faces)}
    return results | {key: str(path) for key, path in paths.items()}


def _write_data(directory: OutputDirectory, data_root: Path) -> None:
    with tempfile.TemporaryDirectory() as staging:
        write_toy_crowds(Path(staging))
        files = filter(Path.is_file, Path(staging).rglob('*'))
        directory.write_files(
            {data_root / p.relative_to(staging): p.read_bytes() for p in files}
        )
