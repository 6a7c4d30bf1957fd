"""Pascal VOC: one XML file an image, with corner boxes in pixels.

Coordinates are taken as written. VOC itself counts from 1, but the tools that
write this format today count from 0.
"""

import math
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from mmfacedet.formats.annotations.labels import (
    Labels,
    LabelSet,
    ValidationIssue,
    find_matching_lines,
)
from mmfacedet.formats.annotations.paths import get_stem, is_image, join_path
from mmfacedet.formats.annotations.voc_paths import (
    assign_splits,
    find_closest_images,
)
from mmfacedet.formats.blocks import FileError, get_image_key, read_text
from mmfacedet.structures.records import ImageRecord

_CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')


def read_voc(files: Sequence[str], root: str) -> LabelSet:
    """Read a directory, given all its files. ``difficult`` faces are ignored.

    An XML file belongs to the nearest image of its own name, or else of its
    ``filename``. Splits come from ``ImageSets``, or else from directory names.
    """
    label_set = LabelSet('voc')
    images = defaultdict(list)
    for path in filter(is_image, files):
        images[get_stem(path).lower()].append(path)
    labels_by_file: dict[str, Labels] = {}
    for file in files:
        if not file.lower().endswith('.xml'):
            continue
        error = None
        try:
            labels = _read_file(file)
        except FileError as read_error:
            labels, error = Labels.create_background(file), read_error
        if labels is None:
            continue
        stated_path = labels.record.name
        same_stem = images.get(get_stem(file).lower()) or images.get(
            get_image_key(stated_path, 1).lower(), []
        )
        matches = find_closest_images(file, stated_path, same_stem)
        image = next(iter(matches), file if error else f'{file[:-4]}.jpg')
        labels_by_file[file] = (
            Labels.create_background(image)
            if error
            else labels.from_image(image)
        )
        if error:
            label_set.issues.append(
                ValidationIssue.from_read_error(error, image)
            )
        if len(matches) > 1:
            message = (
                f'matches both {matches[0]} and {matches[1]}. Give the '
                'directories of annotations and images the same names.'
            )
            label_set.issues += [
                ValidationIssue('ambiguous_image', file, 0, message, match)
                for match in matches
            ]

    used = {labels.record.name for labels in labels_by_file.values()}
    directories = set(map(posixpath.dirname, used))
    backgrounds = [
        Labels.create_background(path)
        for path in filter(is_image, files)
        if path not in used and posixpath.dirname(path) in directories
    ]
    assign_splits(
        [*labels_by_file.values(), *backgrounds], files, root, label_set
    )
    return label_set


def _read_file(file: str) -> Labels | None:
    """Read one file; None if it is not a VOC annotation."""
    text = read_text(file)
    try:
        tree = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise FileError(
            file, error.position[0], f'not XML: {error}.'
        ) from None
    if tree.tag != 'annotation':
        return None
    objects = list(tree.iter('object'))
    lines = find_matching_lines(r'<object[\s>]', text)
    if len(lines) != len(objects):  # Some are commented out.
        lines = [0] * len(objects)
    boxes = np.empty((len(objects), 2, 2), np.float32)
    for index, (face, line) in enumerate(zip(objects, lines, strict=True)):
        box = [_get_number(face, f'bndbox/{corner}') for corner in _CORNERS]
        if not math.isfinite(sum(box)):
            raise FileError(
                file,
                line,
                f'an object needs a bndbox with {", ".join(_CORNERS)}, as '
                'numbers with decimal points.',
            )
        boxes[index] = box[:2], box[2:]
    boxes.sort(1)  # Some tools keep the direction of the drag.
    difficult = [_get_text(face, 'difficult').lower() for face in objects]
    record = ImageRecord(
        join_path(_get_text(tree, 'folder'), _get_text(tree, 'filename')),
        boxes.reshape(-1, 4),
        np.array([flag in ('1', 'true') for flag in difficult], bool),
    )
    width, height = (
        _get_number(tree, 'size/width'),
        _get_number(tree, 'size/height'),
    )
    return Labels(
        record,
        file,
        next(iter(find_matching_lines('<size>', text)), 0),
        lines,
        [_get_text(face, 'name') or 'face' for face in objects],
        (width, height) if width > 0 and height > 0 else None,
    )


def _get_text(element: ElementTree.Element, path: str) -> str:
    return element.findtext(path, '').strip()


def _get_number(element: ElementTree.Element, path: str) -> float:
    try:
        return float(_get_text(element, path))
    except ValueError:
        return math.nan
