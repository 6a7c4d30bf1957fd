"""COCO's JSON: ``images``, and ``annotations`` with ``bbox`` x, y, w, h."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from mmfacedet.formats.annotations.labels import (
    Labels,
    LabelSet,
    ValidationIssue,
    find_matching_lines,
)
from mmfacedet.formats.annotations.paths import (
    add_listed,
    group_by_split,
    list_image_directories,
)
from mmfacedet.formats.blocks import FileError, read_text, xywh_to_xyxy
from mmfacedet.structures.landmarks import LANDMARKS
from mmfacedet.structures.records import ImageRecord

_PARSE_ERRORS = (
    AttributeError,
    KeyError,
    OverflowError,
    TypeError,
    ValueError,
)


class _Face(NamedTuple):
    box: list[float]
    ignored: bool
    keypoints: list[float] | None
    category: str
    line: int
    name: str


def read_coco(files: Sequence[str], root: str) -> LabelSet:
    """Read one file for each split, and find their images.

    Crowd regions are ``ignored``. Five ``keypoints`` are the landmarks.
    """
    label_set = LabelSet('coco')
    for file, split in group_by_split(files, root, label_set):
        image_labels = _read_file(file, label_set.issues)
        add_listed(
            label_set, split, image_labels, list_image_directories(file, root)
        )
    return label_set


def _read_file(file: str, issues: list[ValidationIssue]) -> list[Labels]:
    text = read_text(file)
    content, categories = _parse_json(file, text)
    # Ids are compared as text, since tools mix 1 and "1".
    images: dict[str, tuple[str, tuple[float, float] | None, int]] = {}
    for entry, line in _pair_with_lines(content['images'], 'file_name', text):
        try:
            key, name = str(entry['id']), entry['file_name'].strip()
            size = tuple(float(entry.get(k) or 0) for k in ('width', 'height'))
        except _PARSE_ERRORS:
            message = f'an image needs an id and a file_name: {entry!r:.150}'
            issues.append(ValidationIssue('syntax', file, line, message))
            continue
        if key in images:
            message = f'{images[key][0]} and {name} both have the id {key}.'
            issues.append(ValidationIssue('syntax', file, line, message))
        images[key] = name, (size[0], size[1]) if all(size) else None, line

    faces: dict[str, list[_Face]] = {key: [] for key in images}
    annotations = _pair_with_lines(content['annotations'], 'bbox', text)
    for index, (entry, line) in enumerate(annotations):
        fields = entry if isinstance(entry, dict) else {}
        name = f'annotations[{index}]'
        if 'id' in fields:
            name = f'annotation id {fields["id"]}'
        if image := images.get(str(fields.get('image_id'))):
            name = f'{image[0]}, {name}'
        try:
            face = _parse_annotation(entry, categories, line, name)
            faces[str(entry['image_id'])].append(face)
        except _PARSE_ERRORS:
            message = (
                f'{name}: an annotation needs the image_id of a listed image '
                f'and a bbox of four finite numbers: {entry!r:.150}'
            )
            issues.append(ValidationIssue('syntax', file, line, message))
    return [
        Labels(
            _build_record(name, faces[key]),
            file,
            line,
            [face.line for face in faces[key]],
            [face.category for face in faces[key]],
            size,
            [face.name for face in faces[key]],
        )
        for key, (name, size, line) in images.items()
    ]


def _parse_json(file: str, text: str) -> tuple[dict, dict[str, str]]:
    """Return the content, and the categories' names by id."""
    try:
        content = json.loads(text)
        content.setdefault('annotations', [])
        if not all(
            type(content[k]) is list for k in ('images', 'annotations')
        ):
            raise TypeError
        categories = content.get('categories') or []
        return content, {
            str(c['id']): str(c['name']).strip() for c in categories
        }
    except json.JSONDecodeError as error:
        raise FileError(
            file, error.lineno, f'not JSON: {error.msg}.'
        ) from None
    except (*_PARSE_ERRORS, RecursionError):
        raise FileError(
            file,
            0,
            "not COCO's layout: an object with the lists images, annotations "
            'and categories, the last with an id and a name for each.',
        ) from None


def _pair_with_lines(entries: list, key: str, text: str) -> Iterator[tuple]:
    """Pair entries with the line of their ``key``; 0 where it is unknown.

    In minified JSON a line holds many entries, so it identifies none.
    """
    lines = find_matching_lines(rf'"{key}"\s*:', text)
    if len(set(lines)) < len(lines) or '\n' not in text.strip():
        lines = []
    has_key = [isinstance(entry, dict) and key in entry for entry in entries]
    known = chain(lines if len(lines) == sum(has_key) else (), repeat(0))
    for entry, has in zip(entries, has_key, strict=True):
        yield entry, next(known) if has else 0


def _parse_annotation(
    entry: Any, categories: dict[str, str], line: int, name: str
) -> _Face:
    x, y, w, h = map(float, entry['bbox'])
    if type(entry['bbox']) is not list or not math.isfinite(x + y + w + h):
        raise ValueError
    keypoints = list(map(float, entry.get('keypoints') or ()))
    category = str(entry.get('category_id', 'face'))
    return _Face(
        [x, y, w, h],
        bool(
            float(entry.get('iscrowd') or 0) or float(entry.get('ignore') or 0)
        ),
        keypoints if len(keypoints) == 3 * LANDMARKS else None,
        categories.get(category, category),
        line,
        name,
    )


def _build_record(name: str, faces: list[_Face]) -> ImageRecord:
    boxes = xywh_to_xyxy(np.array([face.box for face in faces]).reshape(-1, 4))
    ignored = np.array([face.ignored for face in faces], bool)
    landmarks = None
    if any(face.keypoints for face in faces):
        rows = [face.keypoints or [0.0] * (3 * LANDMARKS) for face in faces]
        points = np.array(rows, np.float32).reshape(-1, LANDMARKS, 3)
        landmarks = np.where(points[..., 2:] > 0, points[..., :2], np.nan)
    return ImageRecord(name, boxes.astype(np.float32), ignored, landmarks)
