"""Scores result sets on the same images, and gathers what explains them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from mmfacedet.errors import InputError
from mmfacedet.evaluation.coverage import validate_coverage
from mmfacedet.evaluation.fddb import FDDBResult, evaluate_file
from mmfacedet.evaluation.widerface import WiderFaceResult, evaluate_submission
from mmfacedet.formats import fddb
from mmfacedet.formats.protocol_record import (
    ProtocolRecord,
    read_protocol_record,
)
from mmfacedet.formats.widerface_submission import read_submission
from mmfacedet.formats.widerface_truth import read_ground_truth
from mmfacedet.report import groups
from mmfacedet.report.coco_result import CocoReportResult
from mmfacedet.report.sources import Source
from mmfacedet.structures.detections import Detections

_ANNOTATIONS = 'wider_face_split/wider_face_val_bbx_gt.txt'
_IMAGES = 'WIDER_val/images'
T = TypeVar('T')


class Benchmark(NamedTuple):
    """Result sets that share their images and faces.

    Attributes:
        key: ``widerface``, ``fddb`` or ``labelled``.
        results: One for each of ``sources``.
        image_paths: The path of each existing image, by image index.
        notes: What the report must do without, and why.
        records: Each result set's test protocol, or None if not recorded.
    """

    key: str
    sources: Sequence[Source]
    results: Sequence[WiderFaceResult | FDDBResult | CocoReportResult]
    groupings: dict[str, groups.Grouping]
    image_paths: dict[int, Path]
    notes: list[str]
    records: Sequence[ProtocolRecord | None]

    @property
    def labels(self) -> list[str]:
        """The names, numbered: a plot's font may lack their letters."""
        return [f'{n}. {s.name}' for n, s in enumerate(self.sources, 1)]

    @property
    def is_partial(self) -> bool:
        return self.results[0].images < self.results[0].total

    def describe_protocol(self, index: int) -> str:
        """Return a result set's test size or zoom, and its thresholds."""
        record = self.records[index]
        return record.protocol if record else 'not recorded'


def load_widerface(
    sources: Sequence[Source], root: str | Path, partial: bool
) -> Benchmark:
    """Score submissions; ``root`` is as for ``read_ground_truth``."""
    ground_truth = read_ground_truth(root)
    sets = [read_submission(source.path, ground_truth) for source in sources]
    records = _read_records(sources, sets)
    sets = select_common_images(sources, sets, ground_truth, partial)
    results = [
        evaluate_submission(str(source.path), detections, ground_truth)
        for source, detections in zip(sources, sets, strict=True)
    ]
    matches = results[0].matches

    annotations = find_in_data_root(root, _ANNOTATIONS)
    attributes = {}
    unknown = matches.counted
    if annotations.is_file():
        attributes = groups.group_by_attributes(matches, annotations)
        unknown = unknown & (attributes['blur'].members < 0)
    groupings = {
        'size': groups.group_by_size(matches),
        **attributes,
        'event': groups.group_by_event(matches),
    }
    notes = []
    if unknown.any():
        notes.append(
            'Recall by blur, occlusion, pose and illumination leaves out '
            f'{unknown.sum():,} of {matches.counted.sum():,} faces, whose '
            f'attributes were not found in {_ANNOTATIONS}.'
        )
    image_paths = _find_image_paths(
        find_in_data_root(root, _IMAGES), matches.names
    )
    if len(image_paths) < len(matches.names):
        notes.append(
            f'Galleries draw on {len(image_paths):,} of '
            f'{len(matches.names):,} '
            f'images; the others were not found in {_IMAGES}.'
        )
    return Benchmark(
        'widerface', sources, results, groupings, image_paths, notes, records
    )


def load_fddb(
    sources: Sequence[Source], root: str | Path, partial: bool
) -> Benchmark:
    """Score detection files; ``root`` holds the folds and the images."""
    ground_truth = fddb.read_folds(root)
    sets = [
        fddb.read_detections(source.path, ground_truth) for source in sources
    ]
    records = _read_records(sources, sets)
    sets = select_common_images(sources, sets, ground_truth, partial)
    sizes = fddb.read_image_sizes(root, sets[0])
    results = [
        evaluate_file(str(source.path), detections, ground_truth, sizes)
        for source, detections in zip(sources, sets, strict=True)
    ]
    matches = results[0].matches
    notes = []
    if len({result.shape for result in results}) > 1:
        notes.append(
            'Some sets hold boxes and some ellipses. Boxes lower the '
            'continuous rate, so only the discrete rates compare.'
        )
    groupings = {'size': groups.group_by_size(matches)}
    image_paths = _find_image_paths(
        fddb.find_image_directory(root), matches.names
    )
    return Benchmark(
        'fddb', sources, results, groupings, image_paths, notes, records
    )


def _read_records(
    sources: Sequence[Source],
    sets: Sequence[Mapping[str, Detections | fddb.EllipseDetections]],
) -> list[ProtocolRecord | None]:
    return [
        read_protocol_record(source.path, (x.scores for x in by_name.values()))
        for source, by_name in zip(sources, sets, strict=True)
    ]


def select_common_images(
    sources: Sequence[Source],
    sets: Sequence[Mapping[str, T]],
    annotations: Collection[str],
    partial: bool,
) -> list[dict[str, T]]:
    """Restrict the result sets to the images that all of them contain."""
    if not partial:
        for source, detections in zip(sources, sets, strict=True):
            validate_coverage(str(source.path), detections, annotations)
    names = [
        name
        for name in annotations
        if all(name in detections for detections in sets)
    ]
    if not names:
        raise InputError('The result sets have no image in common.')
    return [{name: detections[name] for name in names} for detections in sets]


def find_in_data_root(input_path: str | Path, relative: str) -> Path:
    """Search the parents of ``eval_tools`` and ``ground_truth`` too."""
    directory = Path(input_path).expanduser().absolute()
    for name in ('ground_truth', 'eval_tools'):
        if directory.name == name:
            directory = directory.parent
    return directory / relative


def _find_image_paths(
    directory: Path, names: Sequence[str]
) -> dict[int, Path]:
    paths = (directory / f'{name}.jpg' for name in names)
    return {index: path for index, path in enumerate(paths) if path.is_file()}
