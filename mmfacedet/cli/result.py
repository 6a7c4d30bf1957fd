"""What a subcommand hands back."""

import argparse
from typing import Any, NamedTuple


class CommandResult(NamedTuple):
    """One result in two forms: ``data`` for ``--json``, ``text`` to read."""

    data: dict[str, Any]
    text: str
    status: int = 0


def add_overwrite_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--overwrite',
        action='store_true',
        help='also replace files in the output directory that mmfacedet did '
        'not write',
    )


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--json',
        action='store_true',
        help='print only JSON on standard output; logs go to standard error',
    )
