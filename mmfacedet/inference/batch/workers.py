"""Maps a function over items in worker processes."""

import _thread
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cv2

from mmfacedet.errors import InputError

Item = TypeVar('Item')
Result = TypeVar('Result')

# Windows allows no more.
MAX_WORKER_COUNT = 61
# How many items each worker may get ahead of the oldest unfinished one.
_PENDING_PER_WORKER = 16
# How long a stopped worker has to delete its temporary files.
_STOP_TIMEOUT_SECONDS = 5


def check_worker_count(worker_count: int) -> None:
    limit = MAX_WORKER_COUNT if os.name == 'nt' else 1024
    if not 1 <= worker_count <= limit:
        raise InputError(
            f'--workers must be from 1 to {limit}, not {worker_count}'
        )


def map_in_workers(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    worker_count: int,
) -> Generator[Result, None, None]:
    """Yield ``function(item)`` in order, reading ``items`` lazily.

    ``function`` is pickled once for each worker. The workers share the cores,
    unless ``OMP_NUM_THREADS`` is set. Closing the generator interrupts them,
    and so does the death of this process.

    Raises:
        InputError: If a worker is killed.
    """
    # Forking is unsafe with ONNX Runtime's threads and with CUDA.
    context = multiprocessing.get_context('spawn')
    stop_receiver, stop_sender = context.Pipe(duplex=False)
    thread_count = max(_count_cores() // worker_count, 1)
    pool = ProcessPoolExecutor(
        worker_count,
        context,
        _start_worker,
        (pickle.dumps(function), thread_count, stop_receiver),
    )
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(_call_worker, item))
            if len(pending) >= _PENDING_PER_WORKER * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool as error:
        raise InputError(
            'A worker process was killed, perhaps for lack of memory. Run '
            'the command again with --resume and fewer --workers.'
        ) from error
    finally:
        stop_sender.close()
        pool.shutdown(cancel_futures=True)
        stop_receiver.close()


def _count_cores() -> int:
    if hasattr(os, 'sched_getaffinity'):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Worker:
    """The state of one worker process."""

    function: Callable[[Any], Any]
    is_busy = is_stopped = False

    def call_function(self, item: object) -> Any:
        self.is_busy = True
        try:
            if self.is_stopped:
                raise KeyboardInterrupt
            return self.function(item)
        finally:
            self.is_busy = False

    def handle_interrupt(self, *_: object) -> None:
        # An idle worker is inside the pool's queues, which must stay intact.
        if self.is_busy and not self.is_stopped:
            self.is_stopped = True
            raise KeyboardInterrupt
        self.is_stopped = True

    def wait_for_stop(self, stop_receiver: Connection) -> None:
        multiprocessing.connection.wait([stop_receiver])
        _thread.interrupt_main()
        time.sleep(_STOP_TIMEOUT_SECONDS)
        os._exit(1)


_worker = _Worker()


def _start_worker(
    pickled_function: bytes, thread_count: int, stop_receiver: Connection
) -> None:
    signal.signal(signal.SIGINT, _worker.handle_interrupt)
    threading.Thread(
        target=_worker.wait_for_stop, args=[stop_receiver], daemon=True
    ).start()
    # Sessions read the variable when they are unpickled.
    os.environ.setdefault('OMP_NUM_THREADS', str(thread_count))
    cv2.setNumThreads(thread_count)
    _worker.function = pickle.loads(pickled_function)


def _call_worker(item: object) -> Any:
    return _worker.call_function(item)
