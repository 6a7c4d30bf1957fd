"""Decodes on a thread, concurrently with inference."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar('Item')


def prefetch_items(items: Iterable[Item]) -> Generator[Item, None, None]:
    """Yield the items while a thread produces the next one."""
    source = iter(items)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(list, islice(source, 1))
        while ready := future.result():
            future = pool.submit(list, islice(source, 1))
            yield ready[0]
