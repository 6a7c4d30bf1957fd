"""The published methods' curves that come with WIDER FACE and with FDDB.

WIDER FACE's ``eval_tools`` holds ``wider_pr_info_<method>_<subset>_val.mat``,
with the variables ``pr_cruve`` (sic; precision, recall) and ``legend_name``.
FDDB's ``compareROC`` holds ``<method>DiscROC.txt`` and ``<method>ContROC.txt``
(true positive rate, false positives), and gnuplot scripts that name them.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.formats.blocks import BlockFile, FileError, parse_table
from mmfacedet.formats.matlab import read_mat_variables
from mmfacedet.media.traversal import walk_files

# Without "_val", a file is for the test split.
_WIDERFACE_FILE = re.compile(r'wider_pr_info_.+_(easy|medium|hard)_val\.mat')
_FDDB_FILE = re.compile(r'(.*?)[-_]?(disc|cont)roc\.txt', re.IGNORECASE)
_FDDB_METRICS = {'disc': 'discrete', 'cont': 'continuous'}
_GNUPLOT_TITLE = re.compile(r"""([^"/]+)"\s+using\s+\S+\s+title\s+'([^']+)""")
_MAT_VARIABLES = ('pr_cruve', 'legend_name')


class PublishedCurve(NamedTuple):
    """One method's curve for one metric, by ascending ``x``.

    Attributes:
        metric: ``easy``, ``medium``, ``hard``, ``discrete`` or ``continuous``.
        x: (n,) recall, or FDDB's number of false positives.
        y: (n,) precision, or FDDB's true positive rate.
    """

    name: str
    metric: str
    x: np.ndarray
    y: np.ndarray


def find_curve_files(directory: Path, benchmark: str) -> list[Path]:
    """List the curves of ``widerface`` val or of ``fddb``, at any depth."""
    pattern = _WIDERFACE_FILE if benchmark == 'widerface' else _FDDB_FILE
    paths = map(Path, walk_files(directory)) if directory.is_dir() else ()
    return [path for path in paths if pattern.fullmatch(path.name)]


def read_published_curve(path: Path) -> PublishedCurve:
    """Read a file that :func:`find_curve_files` listed.

    Raises:
        FileError: If the file is invalid.
    """
    if match := _WIDERFACE_FILE.fullmatch(path.name):
        return _read_widerface_curve(path, match[1])
    if match := _FDDB_FILE.fullmatch(path.name):
        name = _find_gnuplot_title(path) or match[1] or path.parent.name
        metric = _FDDB_METRICS[match[2].lower()]
        return PublishedCurve(name, metric, *_read_roc_points(path))
    raise FileError(path, 0, 'not named like a published curve.')


def _read_widerface_curve(path: Path, subset: str) -> PublishedCurve:
    try:
        points, name = _read_mat_file(path)
        precision, recall = np.asarray(points, np.float64).T
    except (LookupError, OSError, TypeError, ValueError) as error:
        raise FileError(path, 0, f'cannot read pr_cruve ({error}).') from None
    # The official evaluator writes 0 / 0 where nothing is detected.
    precision = np.nan_to_num(precision)
    values = np.r_[precision, recall]
    if not (len(values) and ((values >= 0) & (values <= 1)).all()):
        raise FileError(path, 0, 'pr_cruve must hold fractions from 0 to 1.')
    order = np.argsort(recall, kind='stable')
    return PublishedCurve(str(name), subset, recall[order], precision[order])


def _read_mat_file(path: Path) -> list:
    """Return ``pr_cruve`` and ``legend_name``."""
    with path.open('rb') as file:
        if not file.read(16).startswith(b'MATLAB 7.3'):
            return read_mat_variables(path, _MAT_VARIABLES)

    import h5py

    # Version 7.3 is HDF5, with transposed arrays and UTF-16 code units.
    with h5py.File(path, 'r', locking=False) as file:
        points, name = (file[key][()] for key in _MAT_VARIABLES)
    return [points.T, name.astype('<u2').tobytes().decode('utf-16-le')]


def _read_roc_points(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n,) false positive counts and true positive rates."""
    file = BlockFile(path)
    lines = [' '.join(line.split()[:2]) for line in file.lines]
    rows = parse_table(lines, [2])
    if rows is None:
        for index, line in enumerate(lines):
            if parse_table([line], [2]) is None:
                raise file.make_error(
                    index, 'expected "rate false_positives".'
                )
        raise FileError(path, 0, 'the file is empty.')
    rates, counts = rows.T
    # Some methods' files have the columns in the other order.
    if rates.max() > 1:
        rates, counts = counts, rates
    if rows.min() < 0 or rates.max() > 1:
        raise FileError(path, 0, 'no column holds rates from 0 to 1.')
    order = np.lexsort((rates, counts))
    return counts[order], rates[order]


def _find_gnuplot_title(path: Path) -> str | None:
    """Search the scripts beside the file's directory for its legend entry."""
    for script in sorted(path.parent.parent.glob('*ROC*.p')):
        text = script.read_text('utf-8', errors='replace')
        if title := dict(_GNUPLOT_TITLE.findall(text)).get(path.name):
            return title
    return None
