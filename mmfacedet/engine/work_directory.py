"""Protects a work directory from a run, and runs from each other."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.dist import broadcast_object_list, is_main_process
from mmengine.runner import Runner

from mmfacedet.errors import InputError
from mmfacedet.media.output_directory import OutputDirectory

# A killed run's loader workers can hold its lock for five more seconds.
LOCK_TIMEOUT_SECONDS = 7.0


@contextlib.contextmanager
def lock_work_directory(work_dir: str | Path) -> Iterator[None]:
    """Hold the training lock, which the system releases if the process dies.

    Raises:
        InputError: Another run is training in ``work_dir``.
    """
    lock = FileLock(Path(work_dir, '.train.lock'), LOCK_TIMEOUT_SECONDS)
    with contextlib.ExitStack() as stack:
        try:
            if is_main_process():
                stack.enter_context(lock)
        except Timeout as error:
            raise InputError(
                f'{work_dir}: another run is training in this directory. '
                'Stop it, or choose another --work-dir.'
            ) from error
        yield


def create_log_directory(work_dir: str | Path, timestamp: str) -> str:
    """Create a directory that no other run logs to, and return its name."""
    names = [timestamp]
    if is_main_process():
        for attempt in itertools.count(2):
            with contextlib.suppress(FileExistsError):
                Path(work_dir, names[0]).mkdir(parents=True)
                break
            names[0] = f'{timestamp}_{attempt}'
    broadcast_object_list(names)
    return names[0]


def write_run_file(runner: Runner, name: str, content: bytes) -> None:
    """Write to the work directory, unless a user's file has that name.

    In that case the file goes to the run's log directory.
    """
    directory = OutputDirectory(runner.work_dir)
    try:
        directory.write_files({directory.root / name: content})
    except InputError:
        path = Path(runner.log_dir, name)
        path.write_bytes(content)
        runner.logger.warning(
            f'{directory.root / name} was not written by this release, or has '
            f'changed since, so it is kept. This run wrote {path} instead.',
        )
