"""Scores result sets on a data set in any format that is recognised."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.evaluation.box_check import check_boxes
from mmfacedet.formats.blocks import get_image_key
from mmfacedet.formats.json_detections import read_json_detections
from mmfacedet.formats.protocol_record import (
    ProtocolRecord,
    read_protocol_record,
)
from mmfacedet.formats.validation.dataset import (
    DatasetReport,
    validate_dataset,
)
from mmfacedet.formats.widerface_submission import read_submission
from mmfacedet.report.benchmarks import Benchmark, select_common_images
from mmfacedet.report.coco_result import (
    CocoReportResult,
    evaluate_labelled_images,
)
from mmfacedet.report.groups import group_by_size
from mmfacedet.report.image_index import ImageIndex
from mmfacedet.report.sources import Source
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord

_NO_DETECTIONS = Detections(np.empty((0, 4)), np.empty(0))
_MAX_SHOWN_ERRORS = 3


class _ResultSet(NamedTuple):
    """Detections by image name, and the images that they should cover."""

    detections: dict[str, Detections]
    expected_names: set[str]
    record: ProtocolRecord | None
    notes: list[str]


def load_labelled(
    sources: Sequence[Source],
    root: str | Path,
    partial: bool,
    classes: Sequence[str] | None = None,
    data_format: str | None = None,
) -> Benchmark:
    """Score JSON results or submissions by COCO's protocol.

    The last two arguments are as for ``validate_dataset``.
    """
    dataset = validate_dataset(root, classes, data_format)
    notes = _describe_dataset_errors(dataset, root)
    entries = [entry for split in dataset.splits.values() for entry in split]
    index = ImageIndex(dataset.root, (entry.record.name for entry in entries))
    sets = [
        _read_result_set(source, dataset, index, partial) for source in sources
    ]
    expected_names = set().union(*(each.expected_names for each in sets))
    ground_truth = {
        entry.record.name: entry.record
        for entry in entries
        if entry.is_valid and entry.record.name in expected_names
    }
    common = select_common_images(
        sources, [each.detections for each in sets], ground_truth, partial
    )
    if all(ground_truth[name].ignored.all() for name in common[0]):
        raise InputError(f'{root}: the scored images have no annotated face.')
    results = [
        _evaluate_result_set(source, detections, ground_truth)
        for source, detections in zip(sources, common, strict=True)
    ]
    matches = results[0].matches
    notes += [note for each in sets for note in each.notes]
    notes += _describe_training_images(dataset, set(matches.names))
    return Benchmark(
        'labelled',
        sources,
        results,
        {'size': group_by_size(matches)},
        {i: Path(dataset.root, name) for i, name in enumerate(matches.names)},
        notes,
        [each.record for each in sets],
    )


def _describe_dataset_errors(
    dataset: DatasetReport, root: str | Path
) -> list[str]:
    """Return a note on the images with errors; raise on any other error."""
    errors = [issue for issue in dataset.issues if issue.is_error]
    suggestion = f'`mmfacedet data check {root}` lists the errors.'
    if fatal_errors := [error for error in errors if not error.image]:
        lines = [*map(str, fatal_errors[:_MAX_SHOWN_ERRORS]), suggestion]
        raise InputError('\n'.join(lines))
    if not errors:
        return []
    count = len({error.image for error in errors})
    return [f'Images with errors are not scored: {count:,}. {suggestion}']


def _read_result_set(
    source: Source, dataset: DatasetReport, index: ImageIndex, partial: bool
) -> _ResultSet:
    if source.path.is_dir():
        by_path = _read_submission(source.path, dataset)
        lists_empty_images = True
    else:
        by_path, lists_empty_images = read_json_detections(source.path)
    record = read_protocol_record(
        source.path, (each.scores for each in by_path.values())
    )
    tested_paths = record.images if record else []
    by_path = dict.fromkeys(tested_paths, _NO_DETECTIONS) | by_path
    detections, notes = _key_by_image_name(source, by_path, index)
    if tested_paths:
        return _ResultSet(detections, set(detections), record, notes)

    # Without a record, the set must cover each split that it has images of.
    expected_names: set[str] = set()
    remaining_names = set(detections)
    for split in ('test', 'val', 'train'):
        names = {entry.record.name for entry in dataset.splits.get(split, ())}
        if names & remaining_names:
            expected_names |= names
            remaining_names -= names
    unlisted_names = expected_names - set(detections)
    if unlisted_names and not (lists_empty_images or partial):
        detections |= dict.fromkeys(unlisted_names, _NO_DETECTIONS)
        notes.append(
            f'{source.name} has no detection in {len(unlisted_names):,} of '
            f'{len(expected_names):,} images, whose faces count as missed. If '
            'those were not tested, pass --partial.'
        )
    return _ResultSet(detections, expected_names, record, notes)


def _read_submission(
    directory: Path, dataset: DatasetReport
) -> dict[str, Detections]:
    """Return a WIDER FACE submission's detections by image path."""
    paths = [
        Path(dataset.root, entry.record.name).as_posix()
        for split in dataset.splits.values()
        for entry in split
    ]
    paths_by_key = {get_image_key(path, 2): path for path in paths}
    if len(paths_by_key) < len(set(paths)):
        raise InputError(
            f'{directory}: a submission identifies an image by its directory '
            f'and stem, which are not unique in {dataset.root}. Give the '
            'result as a JSON file.'
        )
    detections = read_submission(directory, paths_by_key)
    return {paths_by_key[key]: each for key, each in detections.items()}


def _key_by_image_name(
    source: Source, by_path: dict[str, Detections], index: ImageIndex
) -> tuple[dict[str, Detections], list[str]]:
    """Return the detections in the data set's images, and notes on others."""
    paths_by_name: dict[str, str] = {}
    unknown_paths = []
    for path in by_path:
        name = index.find_name(path)
        if name is None:
            unknown_paths.append(path)
        elif paths_by_name.setdefault(name, path) != path:
            raise InputError(
                f'{source.path}: {paths_by_name[name]} and {path} are both '
                f'taken for {name}.'
            )
    if not by_path:
        raise InputError(f'{source.path} holds no detections.')
    if not paths_by_name:
        raise InputError(
            f'{source.path}: the data set has none of its images, such as '
            f'{unknown_paths[0]}.'
        )
    notes = [
        f'{source.name} has images that the data set lacks, which are not '
        f'scored: {len(unknown_paths):,}, first {path}.'
        for path in unknown_paths[:1]
    ]
    return {name: by_path[x] for name, x in paths_by_name.items()}, notes


def _evaluate_result_set(
    source: Source,
    detections: dict[str, Detections],
    ground_truth: dict[str, ImageRecord],
) -> CocoReportResult:
    """Score a result set, rejecting boxes in another format."""
    if not any(map(len, detections.values())):
        raise InputError(f'{source.path} holds no detections.')
    result = evaluate_labelled_images(detections, ground_truth)
    check_boxes(
        str(source.path),
        detections,
        result.metrics['ap50'],
        lambda x: evaluate_labelled_images(x, ground_truth).metrics['ap50'],
    )
    return result


def _describe_training_images(
    dataset: DatasetReport, names: set[str]
) -> list[str]:
    """Return a note if a data set with several splits is scored on train."""
    train = {entry.record.name for entry in dataset.splits.get('train', ())}
    if len(dataset.splits) == 1 or not train & names:
        return []
    return [
        f'{len(train & names):,} of the {len(names):,} scored images are in '
        'the train split.'
    ]
