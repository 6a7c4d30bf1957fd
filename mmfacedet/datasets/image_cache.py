"""Decoded images in memory that loader workers share."""

import mmap
import multiprocessing
import os
from collections.abc import Sequence
from multiprocessing import heap
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from mmfacedet.media.images import read_image

# A container's limit, in cgroups 2 and 1. The system's figures ignore it.
_LIMITS = ('memory.max', 'memory/memory.limit_in_bytes')
_STAMP_BYTES = 24


class ImageCache:
    """Decodes each image once, for as many images as fit the budget.

    Memory is taken as images are first read and lasts for one run. Workers
    need no lock: an image has a fixed offset, and its stamp is written last.
    A file that changes is decoded afresh from then on.

    Args:
        paths: The images.
        sizes: Their (width, height).
        budget: The most bytes to hold. The processes of one machine together
            never take more than a third of its free memory.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        sizes: Sequence[tuple[int, int]],
        budget: int,
    ) -> None:
        self.paths = paths
        budget = min(budget, _get_available_bytes())
        ends = np.cumsum([3 * width * height for width, height in sizes])
        self.capacity = int(np.searchsorted(ends, budget, side='right'))
        self._memory: Any = None
        if self.capacity:
            self._bounds = np.concatenate(([0], ends[: self.capacity]))
            byte_count = self.capacity * _STAMP_BYTES + int(self._bounds[-1])
            self._memory = _allocate_shared_memory(byte_count)

    def __getitem__(self, index: int) -> np.ndarray:
        """Return (h, w, 3) uint8 BGR pixels, which must not be changed."""
        path = self.paths[index]
        if index >= self.capacity:
            return read_image(path)
        stamps, pixels = self._get_arrays()
        cached_pixels = pixels[self._bounds[index] : self._bounds[index + 1]]
        stat = path.stat()
        height, *stamp = stamps[index].tolist()
        if stamp == [stat.st_size, stat.st_mtime_ns]:
            cached_pixels.flags.writeable = False
            return cached_pixels.reshape(height, -1, 3)
        image = read_image(path)
        if not height and image.size == cached_pixels.size:
            cached_pixels[:] = image.ravel()
            stamps[index] = len(image), stat.st_size, stat.st_mtime_ns
        return image

    def __getstate__(self) -> dict:
        """Share with a spawned worker; give any other copy no cache."""
        if get_spawning_popen() and isinstance(self._memory, heap.Arena):
            return vars(self)
        return dict(paths=self.paths, capacity=0, _memory=None)

    def _get_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return views of the (capacity, 3) stamps and of the pixel bytes.

        A stamp is the image's height and its file's size and modification
        time. It is zero until the image is read.
        """
        memory = getattr(self._memory, 'buffer', self._memory)
        data = np.frombuffer(memory, np.uint8)
        offset = self.capacity * _STAMP_BYTES
        return data[:offset].view(np.int64).reshape(-1, 3), data[offset:]


def _get_available_bytes() -> int:
    files = [Path('/sys/fs/cgroup', name) for name in _LIMITS]
    texts = [file.read_text().strip() for file in files if file.is_file()]
    limits = [int(text) for text in texts if text.isdigit()]
    free = min([psutil.virtual_memory().available, *limits])
    return free // 3 // int(os.environ.get('LOCAL_WORLD_SIZE', 1))


def _allocate_shared_memory(byte_count: int) -> mmap.mmap | heap.Arena:
    """Reserve zeroed memory, whose pages are committed on first write."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    if (start_method or multiprocessing.get_all_start_methods()[0]) == 'fork':
        # Unlike an Arena, this is not limited by the size of /dev/shm.
        return mmap.mmap(-1, byte_count)
    return heap.Arena(byte_count)
