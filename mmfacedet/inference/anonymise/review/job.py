"""A cancellable background thread over files, with progress."""

import threading
from collections.abc import Callable, Iterable
from typing import Any


class _Cancelled(BaseException):
    """Passes the handlers that skip a file on any ``Exception``."""


class Job:
    """Starts ``work(job)``, which must report each file and frame.

    Attributes:
        finished_count: The files that are finished, failed ones included.
        errors: Why files, or the whole job, failed.
    """

    def __init__(self, file_count: int, work: Callable[['Job'], None]) -> None:
        self.file_count = file_count
        self.finished_count = self.success_count = 0
        self.errors: list[str] = []
        self._notes: list[str] = []
        self._file_fraction, self._is_cancelled = 0.0, False
        self._finished = threading.Event()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    @property
    def is_running(self) -> bool:
        return not self._finished.is_set()

    def cancel(self) -> None:
        """Stop at the next report. An unfinished output is discarded."""
        self._is_cancelled = self._is_cancelled or self.is_running

    def wait_until_finished(self) -> None:
        self._finished.wait()

    def report_frame(self, frame_count: int, total: int | None) -> None:
        self._file_fraction = min(frame_count / total, 1) if total else 0
        if self._is_cancelled:
            raise _Cancelled

    def report_file(
        self, error: str | None = None, notes: Iterable[str] = ()
    ) -> None:
        self.finished_count += 1
        self.success_count += not error
        self.errors += filter(None, [error])
        self._notes += notes
        self.report_frame(0, None)

    def describe_progress(self) -> dict[str, Any]:
        position = self.finished_count + self._file_fraction
        return dict(
            isRunning=self.is_running,
            isCancelled=self._is_cancelled,
            fileCount=self.file_count,
            finishedCount=self.finished_count,
            successCount=self.success_count,
            fraction=position / max(self.file_count, 1),
            errors=list(self.errors),
            notes=list(self._notes),
        )

    def _run(self, work: Callable[['Job'], None]) -> None:
        try:
            work(self)
        except _Cancelled:
            pass
        except Exception as error:  # The page shows it.
            self.errors.append(str(error))
        finally:
            self._finished.set()
