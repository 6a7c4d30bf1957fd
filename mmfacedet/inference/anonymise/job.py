"""Runs a plan in worker processes, and resumes an interrupted one."""

import contextlib
from collections.abc import Generator, Iterator
from functools import partial

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
from mmfacedet.inference.anonymise.file_redactor import Blurred, Task
from mmfacedet.inference.anonymise.targets import Plan
from mmfacedet.inference.batch.journal import FileResult, Journal
from mmfacedet.inference.batch.workers import (
    check_worker_count,
    map_in_workers,
)
from mmfacedet.media.atomic import FileWriter
from mmfacedet.media.video.loop import Progress


def blur_files(
    blurrer: FaceBlurrer,
    plan: Plan,
    settings: object,
    resume: bool = False,
    worker_count: int = 1,
    progress: Progress | None = None,
) -> Generator[tuple[Blurred, bool], None, None]:
    """Yield each source's result, and whether it is from an earlier run.

    Args:
        settings: As for :class:`Journal`.
        progress: Is not called if there are several workers.
    """
    check_worker_count(worker_count)
    if resume and not plan.directory:
        raise InputError('--resume needs files, and a directory as -o')
    tasks = blurrer.list_tasks(plan)
    worker_count = min(worker_count, len(tasks))
    run_task = partial(_run_task, blurrer, plan.write_file)

    def process_tasks(unfinished: Iterator[Task]) -> Iterator[FileResult]:
        if worker_count == 1:
            return (run_task(task, progress) for task in unfinished)
        return map_in_workers(run_task, unfinished, worker_count)

    results = Journal(plan.directory, settings, resume).process_items(
        tasks,
        lambda task: task.source,
        lambda task: [task.output],
        process_tasks,
    )
    with contextlib.closing(results):
        for task, result in zip(tasks, results, strict=True):
            blurred = Blurred(task.source, task.output, **result.summary)
            yield blurred, result.is_resumed


def _run_task(
    blurrer: FaceBlurrer,
    write_file: FileWriter,
    task: Task,
    progress: Progress | None = None,
) -> FileResult:
    result = blurrer.run_task(task, write_file, progress)
    if result.error:
        return FileResult(dict(error=result.error))
    summary = dict(
        frames=result.frames, faces=result.faces, notes=result.notes
    )
    return FileResult(summary, [task.output])
