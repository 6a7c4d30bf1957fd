"""YOLO's directories, with or without ``data.yaml``.

An image's labels are in a text file of its name: in ``labels`` where its path
has ``images``, or beside it.
"""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from mmfacedet.formats.annotations import yolo_rows
from mmfacedet.formats.annotations.labels import (
    SPLITS,
    Labels,
    LabelSet,
    ValidationIssue,
    find_matching_lines,
)
from mmfacedet.formats.annotations.paths import (
    DirectoryIndex,
    infer_split,
    is_image,
    join_path,
    walk_dataset_files,
)
from mmfacedet.formats.annotations.yolo_unpaired import (
    report_misplaced_labels,
    report_missing_images,
)
from mmfacedet.formats.blocks import BlockFile, FileError, read_text

_IMAGE_DIRECTORY_PATTERN = re.compile(
    r'(.*)/(?:jpeg)?images(/.*|)', re.IGNORECASE
)
_CLASS_FILE_NAMES = (
    'classes.txt',
    'obj.names',
    'classes.names',
    '_darknet.labels',
)


class _Layout(NamedTuple):
    """Where the images are, and what the rows mean."""

    images: dict[str, list[str]]
    names: dict[int, str]
    keypoints: int | None = None
    # Lists may name a part of a directory, which leaves labels over.
    listed: bool = False


def get_label_directories(
    image_directory: str, directory_index: DirectoryIndex
) -> list[str]:
    """Return where a directory's labels may be, likeliest first."""
    candidates = [
        directory_index.find_path(f'{image_directory}/labels'),
        image_directory,
    ]
    if match := _IMAGE_DIRECTORY_PATTERN.fullmatch(image_directory):
        for name in 'annotations', 'labels':
            if sibling_directory := directory_index.find_path(
                f'{match[1]}/{name}'
            ):
                candidates.insert(0, sibling_directory + match[2])
    return list(filter(None, candidates))


def find_label_files(
    images: Iterable[str], directory_index: DirectoryIndex
) -> dict[str, str]:
    """Map the images that have a label file to it."""
    label_directories: dict[str, list[str]] = {}
    paired = {}
    for image in images:
        directory, _, name = image.rpartition('/')
        if directory not in label_directories:
            label_directories[directory] = get_label_directories(
                directory, directory_index
            )
        # Some tools keep the image's suffix.
        names = f'{name.rpartition(".")[0]}.txt', f'{name}.txt'
        candidate_paths = (
            f'{label_directory}/{n}'
            for label_directory in label_directories[directory]
            for n in names
        )
        if file := next(
            filter(None, map(directory_index.find_path, candidate_paths)), None
        ):
            paired[image] = file
    return paired


def read_yolo(files: Sequence[str], root: str) -> LabelSet:
    """Read the set that one YAML file describes, or that the files make up."""
    label_set, directories = LabelSet('yolo', fractions=True), DirectoryIndex()
    if files[0].lower().endswith(('.yaml', '.yml')) and len(files) == 1:
        layout = _read_layout(files[0], directories, label_set.issues)
    else:
        layout = _infer_layout(files, root, directories)
    label_set.class_order = [layout.names[i] for i in sorted(layout.names)]
    images = [image for split in layout.images.values() for image in split]
    paired = find_label_files(images, directories)
    label_set.issues += _report_unpaired_labels(
        layout, paired, root, directories
    )
    rows = {}
    for image, file in paired.items():
        try:
            rows[image] = yolo_rows.read_rows(image, file, label_set.issues)
        except FileError as error:
            label_set.issues.append(
                ValidationIssue.from_read_error(error, image)
            )
    widths = {len(row) for read in rows.values() for row in read.values}
    polygons = not layout.keypoints and yolo_rows.has_polygon_widths(widths)
    labelled = {
        image: yolo_rows.to_labels(
            read, layout.names, polygons, layout.keypoints, label_set.issues
        )
        for image, read in rows.items()
    }
    for split, members in layout.images.items():
        if members and not any(image in paired for image in members):
            message = f'not used: no image of {split} has a label file.'
            directory = posixpath.dirname(members[0])
            label_set.issues.append(
                ValidationIssue('unused', directory, 0, message)
            )
            continue
        for image in members:
            label_set.add(
                split, labelled.get(image) or Labels.create_background(image)
            )
    return label_set


def _infer_layout(
    files: Sequence[str], root: str, directory_index: DirectoryIndex
) -> _Layout:
    images = list(filter(is_image, files))
    paired = find_label_files(images, directory_index)
    labelled = set(map(posixpath.dirname, paired))
    # Beside an images directory, other images are previews and plots.
    loose = not any(map(_IMAGE_DIRECTORY_PATTERN.fullmatch, labelled))
    splits: dict[str, list[str]] = {}
    for image in images:
        directory = posixpath.dirname(image)
        inside = _IMAGE_DIRECTORY_PATTERN.fullmatch(
            directory.removeprefix(root)
        )
        if loose or inside or directory in labelled:
            split = infer_split(directory, root) or 'train'
            splits.setdefault(split, []).append(image)
    lists = [
        f for f in files if f.rpartition('/')[2].lower() in _CLASS_FILE_NAMES
    ]
    names = BlockFile(lists[0]).lines if lists else []
    return _Layout(splits, dict(enumerate(names)))


def _read_layout(
    file: str, directory_index: DirectoryIndex, issues: list[ValidationIssue]
) -> _Layout:
    text = read_text(file)
    content, names, keypoints = _parse_yaml(file, text)
    yaml_directory = posixpath.dirname(file)
    declared_root = join_path(yaml_directory, str(content.get('path') or '.'))
    # A copy's `path` still names the original, so prefer the file's directory.
    bases = (
        [declared_root, yaml_directory]
        if declared_root.startswith(yaml_directory)
        else [yaml_directory, declared_root]
    )
    splits: dict[str, list[str]] = {}
    listed = False
    for key, value in content.items():
        split = infer_split(key, '') if key.isalpha() else None
        if split not in SPLITS or not value:
            continue
        for entry in map(str, value if isinstance(value, list) else [value]):
            path = _locate_entry(entry, bases, directory_index)
            if path is None:
                # Roboflow names all three splits, whichever it exports.
                issue_type = 'syntax' if split == 'train' else 'unused'
                lines = find_matching_lines(rf'(?im)^{key}\s*:', text) or [0]
                message = (
                    f'{key} names {entry}, which is not in {yaml_directory}.'
                )
                issues.append(
                    ValidationIssue(issue_type, file, lines[0], message)
                )
            elif Path(path).is_dir():
                splits.setdefault(split, []).extend(
                    filter(is_image, walk_dataset_files(path))
                )
            else:
                listed = True
                splits.setdefault(split, []).extend(
                    _read_image_list(path, bases, directory_index, issues)
                )
    return _Layout(splits, names, keypoints, listed)


def _parse_yaml(
    file: str, text: str
) -> tuple[dict[str, Any], dict[int, str], int | None]:
    """Return the content, the classes' names and the keypoints' length."""
    try:
        # As text throughout: YAML would take a class called "no" for False.
        loaded = yaml.load(text, yaml.BaseLoader)
        content = {key.lower(): value for key, value in loaded.items()}
        names = content.get('names') or []
        names = [names] if isinstance(names, str) else names
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        shape = content.get('kpt_shape')
        return (
            content,
            {int(number): str(name) for number, name in pairs},
            math.prod(map(int, shape)) if shape else None,
        )
    except yaml.YAMLError as error:
        mark = getattr(error, 'problem_mark', None)
        reason = f'not YAML: {getattr(error, "problem", error)}.'
        raise FileError(file, mark.line + 1 if mark else 0, reason) from None
    except (AttributeError, TypeError, ValueError):
        raise FileError(
            file,
            0,
            'expected train, val and names, the last as a list or by number.',
        ) from None


def _locate_entry(
    entry: str, bases: list[str], directory_index: DirectoryIndex
) -> str | None:
    """Find an entry. Roboflow's begin with a ``../`` that leads nowhere."""
    stripped_entry = re.sub(r'^(\.\.[/\\])+', '', entry)
    candidate_paths = [
        join_path(base, name)
        for name in (stripped_entry, entry)
        for base in bases
    ]
    if path := next(
        filter(None, map(directory_index.find_path, candidate_paths)), None
    ):
        return path
    path = directory_index.find_moved(stripped_entry, bases)
    # All that is left of val/images must not be another split's images.
    keeps_split = path and infer_split(path, bases[0]) == infer_split(
        entry, ''
    )
    return path if keeps_split else None


def _read_image_list(
    path: str,
    bases: list[str],
    directory_index: DirectoryIndex,
    issues: list[ValidationIssue],
) -> Iterator[str]:
    file = BlockFile(path)
    bases = [posixpath.dirname(path), *bases]
    for name, line in zip(file.lines, file.numbers, strict=True):
        if image := directory_index.find_moved(name, bases):
            yield image
        else:
            message = f'{name} is missing.'
            issues.append(
                ValidationIssue('missing_image', path, line, message, name)
            )


def _report_unpaired_labels(
    layout: _Layout,
    paired: dict[str, str],
    root: str,
    directory_index: DirectoryIndex,
) -> Iterator[ValidationIssue]:
    """Report the label files that belong to no image."""
    images = [image for split in layout.images.values() for image in split]
    image_directories = set(map(posixpath.dirname, images))
    nearby_files = {
        file
        for image_directory in image_directories
        for directory in get_label_directories(
            image_directory, directory_index
        )
        for file in directory_index.list_directory(directory).values()
    }
    if not layout.listed:
        yield from report_missing_images(nearby_files - set(paired.values()))
    if image_directories - set(map(posixpath.dirname, paired)):
        files = list(walk_dataset_files(root))
        used_files = find_label_files(
            filter(is_image, files), directory_index
        ).values()
        unpaired_files = set(files).difference(used_files, nearby_files)
        # A split without any label file is not used, even as background.
        used_images = [
            image
            for split in layout.images.values()
            if not paired.keys().isdisjoint(split)
            for image in split
        ]
        yield from report_misplaced_labels(used_images, paired, unpaired_files)
