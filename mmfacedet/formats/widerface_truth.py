"""WIDER FACE's evaluation ground truth: the four ``.mat`` files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.blocks import get_image_key, xywh_to_xyxy, xyxy_to_xywh
from mmfacedet.formats.matlab import read_mat_variables
from mmfacedet.structures.records import ImageRecord

SUBSETS = ('easy', 'medium', 'hard')
_FILES = {part: f'wider_{part}_val.mat' for part in ('face', *SUBSETS)}
_DOWNLOAD = (
    'The ground truth comes apart from the annotations: download '
    'eval_tools.zip from http://shuoyang1213.me/WIDERFACE/ and unpack it in '
    'the data root.'
)


class ImageGroundTruth(NamedTuple):
    """One image's faces.

    Attributes:
        boxes: (n, 4) float64 corners x1, y1, x2, y2 in original pixels.
        counted: (n, 3) bool, true where easy, medium and hard count the face.
    """

    boxes: np.ndarray
    counted: np.ndarray


def read_ground_truth(directory: str | Path) -> dict[str, ImageGroundTruth]:
    """Map each image's ``event/stem`` to its faces.

    Args:
        directory: ``ground_truth``, ``eval_tools`` or the data root.
    """
    directory = _find_ground_truth_directory(Path(directory).expanduser())
    names = 'event_list', 'file_list', 'face_bbx_list'
    ground_truth = {}
    with _read_variables(directory / _FILES['face'], names) as variables:
        for event, stems, image_rows in zip(*variables, strict=True):
            for stem, rows in zip(stems, image_rows, strict=True):
                boxes = xywh_to_xyxy(np.array(rows, np.float64).reshape(-1, 4))
                ground_truth[f'{event}/{stem}'] = ImageGroundTruth(
                    boxes, np.zeros((len(boxes), 3), bool)
                )
    for column, subset in enumerate(SUBSETS):
        _mark_counted(ground_truth, column, directory / _FILES[subset])
    return ground_truth


def write_ground_truth(
    directory: str | Path,
    records: Sequence[ImageRecord],
    subsets: Mapping[str, Sequence[np.ndarray]],
) -> None:
    """Write the four files for a data set in WIDER FACE's layout.

    Args:
        directory: The output directory; created if missing.
        records: The images, each named ``event/file``.
        subsets: For ``easy``, ``medium`` and ``hard``, one (n,) bool array a
            record, true for the faces that the subset counts.
    """
    # Only the full install has SciPy, and reading must work without it.
    from scipy.io import savemat

    events: dict[str, list[int]] = {}
    stems = []
    for index, record in enumerate(records):
        event, _, stem = get_image_key(record.name, 2).rpartition('/')
        if not event:
            raise InputError(f'{record.name}: not named event/file.')
        events.setdefault(event, []).append(index)
        stems.append(stem)

    def group_by_event(values: Sequence[Any]) -> np.ndarray:
        return _make_cell_array(
            [
                _make_cell_array([values[i] for i in images])
                for images in events.values()
            ]
        )

    contents = {
        'face': {
            'event_list': _make_cell_array(list(events)),
            'file_list': group_by_event(stems),
            'face_bbx_list': group_by_event(
                [xyxy_to_xywh(r.boxes) for r in records]
            ),
        }
    }
    for subset in SUBSETS:
        masks = subsets[subset]
        if [len(mask) for mask in masks] != [len(r.boxes) for r in records]:
            raise InputError(f'{subset} needs one flag for each face.')
        numbers = [np.flatnonzero(mask)[:, None] + 1 for mask in masks]
        contents[subset] = {'gt_list': group_by_event(numbers)}
    Path(directory).mkdir(parents=True, exist_ok=True)
    for part, variables in contents.items():
        savemat(str(Path(directory, _FILES[part])), variables)


def _find_ground_truth_directory(root: Path) -> Path:
    candidates = (
        root,
        root / 'ground_truth',
        root / 'eval_tools/ground_truth',
    )
    for directory in candidates:
        missing = [f for f in _FILES.values() if not (directory / f).is_file()]
        if not missing:
            return directory
        if len(missing) < len(_FILES):
            raise InputError(
                f'{directory} lacks {", ".join(missing)}. {_DOWNLOAD}'
            )
    raise InputError(
        f'{root}: no {_FILES["face"]} in it, in ground_truth/ or in '
        f'eval_tools/ground_truth/. {_DOWNLOAD}'
    )


@contextmanager
def _read_variables(path: Path, names: Sequence[str]) -> Iterator[list[Any]]:
    """Yield the variables; errors in unpacking them also name the file."""
    try:
        yield read_mat_variables(path, names)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f'{path}: cannot read {", ".join(names)} ({error}). {_DOWNLOAD}'
        ) from None


def _mark_counted(
    ground_truth: Mapping[str, ImageGroundTruth], column: int, path: Path
) -> None:
    """Set one subset's flags from its lists of 1-based face numbers."""
    with _read_variables(path, ['gt_list']) as [events]:
        face_numbers = [
            np.asarray(numbers, np.intp).ravel().tolist()
            for numbers in chain.from_iterable(events)
        ]
    if len(face_numbers) != len(ground_truth) or any(
        numbers and not 1 <= min(numbers) <= max(numbers) <= len(image.boxes)
        for image, numbers in zip(
            ground_truth.values(), face_numbers, strict=True
        )
    ):
        raise InputError(
            f'{path} does not belong to the {_FILES["face"]} beside it. '
            f'{_DOWNLOAD}'
        )
    for image, numbers in zip(
        ground_truth.values(), face_numbers, strict=True
    ):
        image.counted[np.array(numbers, np.intp) - 1, column] = True


def _make_cell_array(values: Sequence[Any]) -> np.ndarray:
    """Make an (n, 1) MATLAB cell; ``np.array`` would merge equal shapes."""
    cell = np.empty((len(values), 1), object)
    for index, value in enumerate(values):
        cell[index, 0] = value
    return cell
