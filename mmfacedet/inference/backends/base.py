"""The back-end interface, and its ONNX Runtime implementation."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mmfacedet.formats.onnx_model import (
    INPUT,
    open_second_stage,
    open_session,
    parse_device,
    read_metadata,
)
from mmfacedet.inference import blur_defaults
from mmfacedet.second_stage import SecondStage
from mmfacedet.structures.detections import Detections

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# The default of `detect` for a back end that states none.
SCORE_THRESHOLD = 0.4
_CUDA_GROUP_SIZE = 8


class Backend(Protocol):
    """Runs a network on a batch of images.

    It may also have the attributes ``score_threshold`` and
    ``blur_score_threshold``, the defaults of ``detect`` and ``blur`` for its
    scores, ``class_names`` if its detections have ``labels``,
    ``second_stage`` if it is a cascade's first stage, and ``group_size``, the
    number of images whose views should share batches.

    Attributes:
        nms_iou: The IoU from which two boxes are one face.
    """

    nms_iou: float

    def detect_batch(
        self, images: np.ndarray, threshold: float
    ) -> list[Detections]:
        """Detect in (b, h, w, 3) uint8 BGR; h and w are multiples of 32.

        Returns:
            Each image's detections that score at least ``threshold``: float32,
            in input pixels and before NMS.
        """


def get_score_threshold(backend: Backend) -> float:
    """Return the default score threshold of ``detect`` for a back end."""
    return getattr(backend, 'score_threshold', SCORE_THRESHOLD)


def get_blur_score_threshold(backend: Backend) -> float:
    """Return the default score threshold of ``blur`` for a back end."""
    default = blur_defaults.SCORE_THRESHOLD
    return getattr(backend, 'blur_score_threshold', default)


def get_class_names(backend: Backend) -> tuple[str, ...] | None:
    """Return a back end's classes; None for a one-class model."""
    return getattr(backend, 'class_names', None)


def get_group_size(device: str) -> int:
    """Return a device's ``group_size``. Batches gain nothing on a CPU."""
    return _CUDA_GROUP_SIZE if parse_device(device)[0] == 'cuda' else 1


def get_second_stage(backend: Backend) -> SecondStage | None:
    return getattr(backend, 'second_stage', None)


def build_detections(
    outputs: list[np.ndarray], class_names: tuple[str, ...] | None
) -> Detections:
    """Wrap some priors' rows of the outputs of a ``FaceNetwork``."""
    if class_names is None:
        return Detections(*outputs)
    labels = outputs[-1].argmax(1)
    return Detections(*outputs[:-1], labels=labels, class_names=class_names)


def detect_in_batches(
    backend: Backend, images: Sequence[np.ndarray], threshold: float
) -> list[Detections]:
    """Run (h, w, 3) inputs in one batch for each shape, keeping the order."""
    indices_by_shape: dict[tuple[int, ...], list[int]] = {}
    for index, image in enumerate(images):
        indices_by_shape.setdefault(image.shape, []).append(index)
    results: dict[int, Detections] = {}
    for indices in indices_by_shape.values():
        # A batch of one needs no copy.
        batch = (
            np.stack([images[index] for index in indices])
            if len(indices) > 1
            else images[indices[0]][None]
        )
        detections = backend.detect_batch(batch, threshold)
        results.update(zip(indices, detections, strict=True))
    return [results[index] for index in range(len(images))]


class OnnxBackend:
    """Runs a file written by ``mmfacedet export``.

    The file's metadata may state ``score_threshold`` and
    ``blur_score_threshold``.

    Args:
        session: The file's session, if it is already open.
    """

    def __init__(
        self,
        path: str | Path,
        device: str = 'cpu',
        threads: int | None = None,
        session: 'InferenceSession | None' = None,
    ) -> None:
        self.session = session or open_session(path, device, threads)
        metadata = read_metadata(self.session, path)
        self.nms_iou = float(metadata['nms_iou'])
        self.group_size = get_group_size(device)
        self.class_names = tuple(metadata.get('class_names', ())) or None
        self.score_threshold = float(
            metadata.get('score_threshold', SCORE_THRESHOLD)
        )
        self.blur_score_threshold = float(
            metadata.get('blur_score_threshold', blur_defaults.SCORE_THRESHOLD)
        )
        self.second_stage = None
        if crop_session := open_second_stage(self.session, device, threads):
            self.second_stage = SecondStage(
                partial(_run_session, crop_session),
                crop_side=crop_session.get_inputs()[0].shape[1],
            )

    def detect_batch(
        self, images: np.ndarray, threshold: float
    ) -> list[Detections]:
        """See :meth:`Backend.detect_batch`."""
        outputs = _run_session(self.session, images)
        results = []
        for index, scores in enumerate(outputs[1]):
            kept = np.flatnonzero(scores >= threshold)
            arrays = [x[index, kept] for x in outputs]
            results.append(build_detections(arrays, self.class_names))
        return results


def _run_session(
    session: 'InferenceSession', images: np.ndarray
) -> list[np.ndarray]:
    return session.run(None, {INPUT: images})
