"""Runs zoom on several images at once, so that their views share batches.

Zoom is sequential: each pass depends on the last. So each image gets a
thread, and the network runs whenever all threads are waiting for it.
"""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mmfacedet.inference.backends.base import Backend, get_second_stage

Item = TypeVar('Item')
Result = TypeVar('Result')
Detect = Callable[[Backend, np.ndarray], Result]

# A group takes no further image from this many pixels, to limit its memory.
_MAX_GROUP_PIXELS = 16_000_000


class _Request(NamedTuple):
    images: np.ndarray
    result: Future


class _BatchCollector:
    """Joins the calls of ``thread_count`` threads, by function and shape."""

    def __init__(self, thread_count: int) -> None:
        self._running_count = thread_count
        self._lock = threading.Lock()
        self._requests: dict[tuple, list[_Request]] = defaultdict(list)

    def call_in_batch(
        self, function: Callable, images: np.ndarray, *arguments: Any
    ) -> list:
        """Return ``function(images, *arguments)``, one result an image."""
        request = _Request(images, Future())
        with self._lock:
            self._requests[function, images.shape[1:], arguments].append(
                request
            )
        self.leave()
        return request.result.result()

    def leave(self) -> None:
        """Count a thread as waiting or ended; the last one runs the calls."""
        with self._lock:
            self._running_count -= 1
            if self._running_count:
                return
            batches, self._requests = self._requests, defaultdict(list)
            self._running_count = sum(map(len, batches.values()))
        for (function, _, arguments), requests in batches.items():
            try:
                images = np.concatenate([r.images for r in requests])
                results = iter(function(images, *arguments))
            except Exception as error:  # Each thread raises it.
                for request in requests:
                    request.result.set_exception(error)
                continue
            for request in requests:
                own_results = itertools.islice(results, len(request.images))
                request.result.set_result(list(own_results))


class _SharedBackend:
    """A back end whose calls go through a collector."""

    def __init__(self, backend: Backend, collector: _BatchCollector) -> None:
        self.nms_iou = backend.nms_iou
        self.detect_batch = partial(
            collector.call_in_batch, backend.detect_batch
        )
        if stage := get_second_stage(backend):
            run_network = stage.run_network

            def run_by_row(crops: np.ndarray) -> Iterable[tuple]:
                return zip(*run_network(crops), strict=True)

            def run_shared(crops: np.ndarray) -> list[np.ndarray]:
                rows = collector.call_in_batch(run_by_row, crops)
                return list(map(np.stack, zip(*rows, strict=True)))

            self.second_stage = replace(stage, run_network=run_shared)


def detect_in_groups(
    backend: Backend,
    detect: Detect[Result],
    items: Iterable[tuple[Item, np.ndarray | None]],
) -> Generator[tuple[Item, Result | Exception | None], None, None]:
    """Yield each item with what ``detect`` returns or raises, in order.

    The back end's ``group_size``, by default 1, is the number of items that
    are read before the first of them is yielded.

    Args:
        items: Pairs of anything and a (h, w, 3) uint8 BGR image, or None.
    """
    group_size = getattr(backend, 'group_size', 1)
    iterator = iter(items)
    while True:
        group, pixel_count, source_error = [], 0, None
        try:
            for item, image in itertools.islice(iterator, group_size):
                group.append((item, image))
                pixel_count += 0 if image is None else image[..., 0].size
                if pixel_count >= _MAX_GROUP_PIXELS:
                    break
        except Exception as error:  # The items before it come first.
            source_error = error
        images = [image for _, image in group if image is not None]
        results = iter(_detect_in_group(backend, detect, images))
        for item, image in group:
            yield item, None if image is None else next(results)
        if source_error:
            raise source_error
        if not group:
            return


def _detect_in_group(
    backend: Backend, detect: Detect[Result], images: Sequence[np.ndarray]
) -> list[Result | Exception]:
    if len(images) < 2:
        return [_try_detect(detect, backend, image) for image in images]
    collector = _BatchCollector(len(images))
    shared_backend: Any = _SharedBackend(backend, collector)

    def detect_and_leave(image: np.ndarray) -> Result | Exception:
        try:
            return _try_detect(detect, shared_backend, image)
        finally:
            collector.leave()

    with ThreadPoolExecutor(len(images)) as pool:
        return list(pool.map(detect_and_leave, images))


def _try_detect(
    detect: Detect[Result], backend: Backend, image: np.ndarray
) -> Result | Exception:
    try:
        return detect(backend, image)
    except Exception as error:  # The caller decides, for this image alone.
        return error
