"""The Python interface."""

import copy
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeGuard, overload

import numpy as np
from numpy.typing import ArrayLike

from mmfacedet.errors import InputError
from mmfacedet.inference.backends.base import (
    Backend,
    get_class_names,
    get_score_threshold,
)
from mmfacedet.inference.backends.loading import load_backend
from mmfacedet.inference.face_filter import FaceFilter
from mmfacedet.inference.faces import Faces
from mmfacedet.inference.image_inputs import (
    ImageLike,
    convert_to_bgr,
    get_source_path,
    is_image_collection,
)
from mmfacedet.inference.shared_batches import Item, detect_in_groups
from mmfacedet.inference.video import VideoOptions, detect_in_video
from mmfacedet.inference.zoom import Size, check_size, detect_faces
from mmfacedet.media.live_source import find_live_source
from mmfacedet.media.prefetch import prefetch_items

# Called with an image that cannot be read, and the error.
ErrorHandler = Callable[[Any, Exception], object]


class FaceDetector:
    """Finds faces of any size in images of any size.

    It can be pickled, with its weights, for other processes and machines.

    Example:
        >>> faces = FaceDetector(score_threshold=0.5)('class.jpg')
        >>> faces.boxes, faces.scores, faces.landmarks

    Args:
        model: An ``.onnx`` file (exported, YuNet or SCRFD), a checkpoint, a
            config file, a bundled config's name or a :class:`Backend`. By
            default ``'facedet_small'``; ``'facedet_nano'`` is faster.
        checkpoint: A config's weights. Alone, they use the config that they
            store, or else ``facedet_nano``.
        score_threshold: Faces that score less are left out. By default the
            model's own threshold.
        min_face_size: Faces whose longer side has fewer pixels are left out.
        max_faces: Keep only this many faces, the largest first.
        regions: Keep only the faces whose centre is in one of these. Each is
            a rectangle x1, y1, x2, y2 or a polygon's x, y vertices: in pixels,
            or in fractions of the image's size if no value exceeds 1.
        device: ``cpu``, ``cuda`` or ``cuda:N``.
        size: ``'zoom'`` runs on the downscaled image, then refines the regions
            with small faces. ``'original'`` starts at full resolution
            instead. A number is the longer side of a single pass.
        threads: ONNX Runtime's; by default ``OMP_NUM_THREADS``, or all cores.
        use_torch: Keep to PyTorch. Otherwise, on a CPU, a config's model is
            exported on loading if it can be, since ONNX Runtime is faster.
    """

    def __init__(
        self,
        model: str | Path | Backend | None = None,
        checkpoint: str | Path | None = None,
        *,
        score_threshold: float | None = None,
        min_face_size: float = 0,
        max_faces: int | None = None,
        regions: Sequence[ArrayLike] = (),
        device: str = 'cpu',
        size: Size = 'zoom',
        threads: int | None = None,
        use_torch: bool = False,
    ) -> None:
        _check_score_threshold(score_threshold)
        self.face_filter = FaceFilter(min_face_size, max_faces, regions)
        self.size = check_size(size)
        self.backend = (
            load_backend(model, checkpoint, device, threads, use_torch)
            if model is None or isinstance(model, (str, os.PathLike))
            else model
        )
        self.score_threshold = score_threshold or get_score_threshold(
            self.backend
        )

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """The classes that ``Faces.labels`` index; None for one class."""
        return get_class_names(self.backend)

    @overload
    def __call__(self, images: ImageLike, **options: Any) -> Faces: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(
        self, images: Iterable[ImageLike], **options: Any
    ) -> list[Faces]: ...

    def __call__(self, images: Any, **options: Any) -> Faces | list[Faces]:
        """Detect in one image, or in many.

        Args:
            images: A path, encoded bytes, a binary file, a PIL image or a
                uint8 BGR array, or an iterable of those.
            options: ``score_threshold``, ``min_face_size``, ``max_faces`` and
                ``regions`` for this call only.
        """
        if is_image_collection(images):
            return list(self.stream(images, **options))
        faces = self._override_options(**options)._detect_in_image(
            self.backend, convert_to_bgr(images)
        )
        return replace(faces, path=get_source_path(images))

    def stream(
        self,
        images: Iterable[ImageLike],
        *,
        on_error: ErrorHandler | None = None,
        **options: Any,
    ) -> Iterator[Faces]:
        """Yield each image's faces in turn, decoding the next meanwhile.

        The producer may reuse one buffer for all images.

        Args:
            on_error: Called as ``on_error(image, error)`` for an image that
                cannot be read, which is then skipped. Without it ``next``
                raises the error, and the following ``next`` continues.
            options: As for calling the detector.
        """
        if not is_image_collection(images):
            raise InputError(
                'stream takes an iterable of images, not a '
                f'{type(images).__name__}'
            )
        detector = self._override_options(**options)

        def check_result(result: tuple[Any, Any]) -> Faces | None:
            (image, decode_error), faces = result
            if decode_error and on_error:
                on_error(image, decode_error)
                return None
            if decode_error or isinstance(faces, Exception):
                raise decode_error or faces
            return replace(faces, path=get_source_path(image))

        decoded = prefetch_items(map(_try_decode, images))
        # Unlike a generator, `map` and `filter` continue after an exception.
        results = map(check_result, detector.detect_tagged(decoded))
        return filter(_is_result, results)

    def detect_tagged(
        self, items: Iterable[tuple[Item, np.ndarray | None]]
    ) -> Iterator[tuple[Item, Faces | Exception | None]]:
        """Map pairs of a tag and a BGR array to the tag and its faces.

        None stays None, and an error is yielded in place of the faces. On
        CUDA, the views of up to eight images share batches.
        """
        return detect_in_groups(self.backend, self._detect_in_image, items)

    def video(
        self,
        source: str | os.PathLike,
        *,
        every: float | None = None,
        track: bool = True,
        **options: Any,
    ) -> Generator[Faces, None, None]:
        """Yield each frame's faces, with ``frame``, ``time`` and ids.

        Warns about any part of the file that cannot be read.

        Args:
            source: A video file, ``'camera:N'``, or an RTSP or HTTP URL. Of a
                camera or a stream, each iteration takes the newest frame.
            every: Take one frame from each interval of this many seconds.
            track: Whether the results have ``track_ids``.
            options: As for calling the detector.
        """
        video = find_live_source([source]) or Path(source).expanduser()
        detector = self._override_options(**options)
        return detect_in_video(detector, video, VideoOptions(every, track))

    def _override_options(
        self, score_threshold: float | None = None, **filter_options: Any
    ) -> 'FaceDetector':
        """Return a copy that shares the back end."""
        _check_score_threshold(score_threshold)
        detector = copy.copy(self)
        detector.score_threshold = score_threshold or self.score_threshold
        detector.face_filter = replace(self.face_filter, **filter_options)
        return detector

    def _detect_in_image(self, backend: Backend, image: np.ndarray) -> Faces:
        detections = detect_faces(
            backend, image, self.score_threshold, self.size
        )
        detections = self.face_filter.select_faces(detections, image.shape)
        return Faces(image=image, **vars(detections))


def _check_score_threshold(score_threshold: float | None) -> None:
    if score_threshold is not None and not 0 < score_threshold <= 1:
        raise InputError(
            'The score threshold must be above 0 and at most 1, not '
            f'{score_threshold}'
        )


def _try_decode(
    image: ImageLike,
) -> tuple[tuple[ImageLike, Exception | None], np.ndarray | None]:
    """Return the image and its error as a tag, and its pixels."""
    try:
        return (image, None), convert_to_bgr(image)
    except (InputError, OSError) as error:
        return (image, error), None


def _is_result(faces: Faces | None) -> TypeGuard[Faces]:
    return faces is not None
