"""Finds and scores the published curves to draw result sets among."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mmfacedet.errors import InputError
from mmfacedet.evaluation.fddb import FALSE_POSITIVES
from mmfacedet.evaluation.widerface import Curve
from mmfacedet.formats.published_curves import (
    PublishedCurve,
    find_curve_files,
    read_published_curve,
)
from mmfacedet.formats.widerface_truth import SUBSETS

#: Where each benchmark's archive unpacks its curves, below the data root.
DEFAULT_DIRECTORIES = {
    'widerface': ('eval_tools/plot/baselines/Val/setting_int',),
    'fddb': ('compareROC/rocCurves', 'rocCurves'),
}


class PublishedMethods(NamedTuple):
    """The readable ``curves``, and ``notes`` on those that were omitted."""

    curves: Sequence[PublishedCurve] = ()
    notes: Sequence[str] = ()


def compute_published_score(curve: PublishedCurve) -> float:
    """Return the AP, or the rate at 1,000 false positives, as a fraction."""
    if curve.metric in SUBSETS:
        return Curve(curve.y, curve.x, 1).ap
    return float(curve.y[curve.x <= FALSE_POSITIVES][-1:].sum())


def validate_curve_directories(
    directories: Sequence[Path], benchmarks: Sequence[str]
) -> None:
    """Raise if a directory has no curve for any of ``benchmarks``."""
    keys = [key for key in benchmarks if key in DEFAULT_DIRECTORIES]
    for directory in directories:
        if not any(find_curve_files(directory, key) for key in keys):
            raise InputError(
                f"--published {directory}: no curves for this report's "
                'benchmarks. Expected wider_pr_info_<method>_hard_val.mat '
                'for --gt, or <method>DiscROC.txt for --root.'
            )


def load_published_methods(
    benchmark: str, directories: Sequence[Path], is_partial: bool
) -> PublishedMethods:
    """Read a benchmark's curves; an unreadable file becomes a note.

    Args:
        is_partial: Whether the result sets lack images, and so do not compare.
    """
    paths = dict.fromkeys(
        path.resolve()
        for directory in directories
        for path in find_curve_files(directory, benchmark)
    )
    if paths and is_partial:
        note = 'Published curves are omitted, since they cover all images.'
        return PublishedMethods(notes=[note])
    curves, notes = [], []
    for path in paths:
        try:
            curves.append(read_published_curve(path))
        except InputError as error:
            notes.append(f'A published curve is omitted: {error}')
    return PublishedMethods(curves, notes)
