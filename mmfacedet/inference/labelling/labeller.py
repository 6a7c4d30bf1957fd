"""Labels a directory of images with one or more teacher models."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference.backends.base import (
    Backend,
    get_score_threshold,
)
from mmfacedet.inference.backends.loading import load_onnx_backend
from mmfacedet.inference.labelling.ensemble import detect_with_ensemble
from mmfacedet.inference.labelling.writer import LabelWriter
from mmfacedet.inference.sources import find_photos
from mmfacedet.inference.zoom import Size, check_size
from mmfacedet.media.images import read_image
from mmfacedet.media.prefetch import prefetch_items
from mmfacedet.shipped import BUNDLED_MODELS, WEIGHTS_DIR

# The default `ignore_threshold`, as a fraction of `score_threshold`.
IGNORE_RATIO = 0.5


class DirectoryLabeller:
    """Writes model-labelled annotations, resuming an earlier run if any.

    Args:
        image_root: The images, at any depth.
        teachers: ONNX files, or names of bundled models.
        score_threshold: The merged score from which a box is a face. By
            default the mean of the teachers' own thresholds.
        ignore_threshold: The merged score from which a box is ignored rather
            than background.
        size: As for :class:`FaceDetector`.

    Attributes:
        pending_paths: The images that had no row at the start.
        writer: Holds the labels file's path and its counts.
    """

    def __init__(
        self,
        image_root: Path,
        output_directory: Path,
        teachers: Sequence[str],
        *,
        score_threshold: float | None = None,
        ignore_threshold: float | None = None,
        size: Size = 'zoom',
        device: str = 'cpu',
    ) -> None:
        if not image_root.is_dir():
            raise InputError(f'{image_root}: no such directory')
        if output_directory.is_file():
            raise InputError(f'{output_directory}: is a file, not a directory')
        self.image_root, self.size = image_root, check_size(size)
        image_paths = find_photos(image_root)
        model_paths = [_find_teacher_file(name) for name in teachers]
        self.backends = [load_onnx_backend(x, device) for x in model_paths]
        self.score_threshold, self.ignore_threshold = _choose_thresholds(
            self.backends, score_threshold, ignore_threshold
        )
        settings = dict(
            teachers=sorted(map(_describe_teacher, model_paths)),
            score_threshold=self.score_threshold,
            ignore_threshold=self.ignore_threshold,
            size=self.size,
        )
        self.writer = LabelWriter(output_directory, image_root, settings)
        self.pending_paths = [
            path
            for path in image_paths
            if self._get_name(path) not in self.writer.names
        ]

    def label_images(self) -> Iterator[tuple[Path, str | None]]:
        """Label each pending image; yield it with its error, if unreadable."""
        images = prefetch_items(map(_try_read_image, self.pending_paths))
        for image, path in zip(images, self.pending_paths, strict=True):
            if isinstance(image, str):
                yield path, image
                continue
            detections = detect_with_ensemble(
                self.backends, image, self.ignore_threshold, self.size
            )
            face_mask = detections.scores >= self.score_threshold
            self.writer.write_row(
                self._get_name(path),
                (image.shape[1], image.shape[0]),
                detections[face_mask],
                detections[~face_mask],
            )
            yield path, None

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self.image_root).as_posix()


def _find_teacher_file(name: str) -> Path:
    """Return the ONNX file of a path or of a bundled model's name."""
    bundled = {x: WEIGHTS_DIR / f'{x}.onnx' for x in BUNDLED_MODELS}
    path = bundled.get(name, Path(name).expanduser())
    if path.suffix.lower() != '.onnx':
        raise InputError(
            f'{name}: a teacher is an .onnx file or one of '
            f'{", ".join(bundled)}. `mmfacedet export` converts a checkpoint.'
        )
    return path


def _describe_teacher(path: Path) -> str:
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return f'{path.name} sha256:{digest:.12}'


def _choose_thresholds(
    backends: Sequence[Backend],
    score_threshold: float | None,
    ignore_threshold: float | None,
) -> tuple[float, float]:
    if score_threshold is None:
        score_threshold = round(fmean(map(get_score_threshold, backends)), 4)
    if ignore_threshold is None:
        ignore_threshold = IGNORE_RATIO * score_threshold
    if not 0 < ignore_threshold <= score_threshold <= 1:
        raise InputError(
            'Expected 0 < ignore threshold <= score threshold <= 1, not '
            f'{ignore_threshold} and {score_threshold}'
        )
    return score_threshold, ignore_threshold


def _try_read_image(path: Path) -> np.ndarray | str:
    """Return (h, w, 3) uint8 BGR, or the error message."""
    try:
        return read_image(path)
    except InputError as error:
        return str(error)
    except Exception as error:  # Decoders raise many types for damaged files.
        return f'{path}: {error}'
