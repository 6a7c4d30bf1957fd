"""Encodes figures, and writes one to the file that a user named."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from mmfacedet.errors import InputError
from mmfacedet.media.atomic import replace_named_file

PRINT_DPI = 300
# Without a date, equal figures give equal files.
_METADATA: dict[str, Any] = {
    'png': None,
    'pdf': {'CreationDate': None},
    'svg': {'Date': None},
}
# Publishers reject matplotlib's default, Type 3 fonts.
_SETTINGS: dict[Any, Any] = {'pdf.fonttype': 42, 'svg.hashsalt': 'mmfacedet'}


def encode_figure(
    figure: Figure, file_format: str, dpi: float = PRINT_DPI
) -> bytes:
    """Return a figure as ``png``, ``pdf`` or ``svg``."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context(_SETTINGS):
        warnings.filterwarnings('ignore', 'Glyph .* missing from')
        figure.savefig(
            buffer,
            format=file_format,
            dpi=dpi,
            metadata=_METADATA[file_format],
        )
    return buffer.getvalue()


def validate_figure_path(
    path: str | Path, input_paths: Iterable[str | Path] = ()
) -> Path:
    """Return the expanded path; raise for a wrong suffix or an input file."""
    path = Path(path).expanduser()
    if path.suffix[1:].lower() not in _METADATA or path.is_dir():
        raise InputError(f'-o takes a .png, .pdf or .svg file, not {path}.')
    if path.exists():
        for input_path in (Path(x).expanduser() for x in input_paths):
            if input_path.exists() and input_path.samefile(path):
                raise InputError(f'-o {path} would overwrite an input file.')
    return path


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure atomically, in the format of the path's suffix."""
    content = encode_figure(figure, path.suffix[1:].lower())
    with replace_named_file(path) as temporary_path:
        temporary_path.write_bytes(content)
