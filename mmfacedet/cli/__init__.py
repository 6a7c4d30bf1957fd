"""Find, count and blur small faces; train and score their detectors.

Each subcommand is a module with ``add_arguments(parser)`` and
``run(args) -> CommandResult``; its docstring is its help. Heavy imports belong
inside ``run``, so that every command starts fast.
"""

import argparse
import contextlib
import importlib
import io
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence

from mmfacedet import __version__
from mmfacedet.errors import InputError

COMMANDS = (
    'detect',
    'blur',
    'review',
    'label',
    'train',
    'test',
    'study',
    'export',
    'eval',
    'report',
    'compare',
    'heatmap',
    'data',
    'info',
    'anchors',
    'demo',
    'doctor',
)
# What a shell reports after SIGPIPE, which Windows does not define.
_BROKEN_PIPE_STATUS = 141


def build_parser(
    package: str, names: Sequence[str]
) -> argparse.ArgumentParser:
    summary = importlib.import_module(package).__doc__ or ''
    parser = argparse.ArgumentParser(
        prog='mmfacedet' if package == __name__ else None,
        description=summary.partition('\n')[0],
    )
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True)
    for name in names:
        module = importlib.import_module(f'{package}.{name}')
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


@contextlib.contextmanager
def _redirect_logs_to_stderr() -> Iterator[None]:
    """Keep standard output for JSON, from C libraries such as gloo too."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def main(
    argv: Sequence[str] | None = None,
    package: str = __name__,
    commands: Sequence[str] = COMMANDS,
) -> int:
    """Run one of a package's subcommands, and return its exit status."""
    # PyTorch's large CPU tensors then cost far fewer page faults.
    os.environ.setdefault('THP_MEM_ALLOC_ENABLE', '1')
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name need not be valid in the terminal's encoding.
        sys.stdout.reconfigure(errors='backslashreplace')
    try:
        return _run_command(build_parser(package, commands).parse_args(argv))
    except KeyboardInterrupt:
        print('mmfacedet: interrupted', file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader, such as `head`, has exited. Python flushes once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE_STATUS


def _run_command(args: argparse.Namespace) -> int:
    try:
        with (
            _redirect_logs_to_stderr()
            if args.json
            else contextlib.nullcontext()
        ):
            result = args.run(args)
    except BrokenPipeError:
        raise
    except (InputError, FloatingPointError, OSError) as error:
        print(f'mmfacedet {args.command}: {error}', file=sys.stderr)
        return 1
    except ImportError as error:
        from mmfacedet.diagnosis import suggest_import_fix

        advice = suggest_import_fix(error)
        print(f'mmfacedet {args.command}: {error}\n{advice}', file=sys.stderr)
        return 1
    if result is None:
        return 0
    print(json.dumps(result.data) if args.json else result.text, flush=True)
    return result.status
