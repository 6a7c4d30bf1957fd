"""The flags, progress display and summary of ``detect`` and ``blur``."""

import argparse
import contextlib
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

# The flags that change no file's result.
_NEUTRAL_FLAGS = (
    *('command', 'run', 'sources', 'output', 'overwrite', 'replace_labels'),
    *('resume', 'workers', 'device', 'json'),
)

# The flags that name a file whose content changes the results.
_FILE_FLAGS = 'model', 'checkpoint', 'faces', 'image'


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--resume',
        action='store_true',
        help='skip the files that an earlier run with the same options '
        'finished',
    )
    parser.add_argument(
        '--workers',
        type=int,
        default=1,
        metavar='N',
        help='process N files at a time, in separate processes (default: 1)',
    )


def add_live_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--duration',
        type=float,
        metavar='SECONDS',
        help='stop a camera or a stream after this time (default: at Ctrl-C)',
    )


def describe_settings(args: argparse.Namespace) -> dict[str, object]:
    """Return what must be unchanged for ``--resume`` to reuse a result."""
    from mmfacedet.inference.batch.journal import compute_fingerprint
    from mmfacedet.shipped import WEIGHTS_DIR

    named_files = filter(None, map(vars(args).get, _FILE_FLAGS))
    files = [Path(name).expanduser() for name in named_files]
    files += WEIGHTS_DIR.iterdir()
    settings = {k: v for k, v in vars(args).items() if k not in _NEUTRAL_FLAGS}
    return dict(settings, files=compute_fingerprint('', files))


class BatchProgress(contextlib.AbstractContextManager):
    """A progress bar over files, with one line for each finished file.

    Args:
        quiet: Print nothing on standard output.
    """

    def __init__(self, file_count: int, quiet: bool) -> None:
        from tqdm import tqdm

        self._bar = tqdm(
            total=file_count, unit='file', leave=False, disable=None
        )
        self._quiet = quiet

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def report_frame(self, frame_count: int, total: int | None) -> None:
        if frame_count % 10 == 0:
            self._bar.set_postfix_str(f'frame {frame_count} of {total or "?"}')

    def report_error(self, message: str) -> None:
        self._bar.write(f'Skipped {message}', sys.stderr)
        self._advance_bar()

    def report_file(
        self, name: str, result: str, notes: Iterable[str]
    ) -> None:
        if not self._quiet:
            self._bar.write(f'{name}: {result}')
        for note in notes:
            self._bar.write(f'Note: {name}: {note}', sys.stderr)
        self._advance_bar()

    def report_resumed(self) -> None:
        self._advance_bar()

    def _advance_bar(self) -> None:
        self._bar.set_postfix_str('', refresh=False)
        self._bar.update()


def format_count(number: int, noun: str) -> str:
    return f'{number:,} {noun}{"" if number == 1 else "s"}'


def format_omissions(
    skipped_count: int, ignored: Sequence[Path], resumed_count: int = 0
) -> str:
    """Return the summary's clauses on the files that were not processed."""
    text = f'; {resumed_count:,} from an earlier run' if resumed_count else ''
    text += f'; {skipped_count:,} skipped' if skipped_count else ''
    if ignored:
        suffixes = sorted({path.suffix.lower() or 'none' for path in ignored})
        examples = ', '.join(suffixes[:5]) + (', ...' * (len(suffixes) > 5))
        files = format_count(len(ignored), 'file')
        text += f'; ignored {files} with another suffix ({examples})'
    return text
