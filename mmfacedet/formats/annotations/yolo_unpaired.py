"""Reports YOLO label files that belong to no image.

An image without a label file is a background, so a misnamed file or directory
would otherwise train its faces as negatives.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from mmfacedet.formats.annotations.labels import ValidationIssue
from mmfacedet.formats.annotations.paths import get_stem
from mmfacedet.formats.annotations.yolo_rows import parse_row
from mmfacedet.formats.blocks import BlockFile, FileError


def report_missing_images(
    unpaired_files: Iterable[str],
) -> Iterator[ValidationIssue]:
    """Report the unpaired files of the label directories that are in use."""
    for file in sorted(filter(_is_label_file, unpaired_files)):
        message = f'there is no image named {get_stem(file)}.'
        yield ValidationIssue('missing_image', file, 0, message, file)


def report_misplaced_labels(
    images: Sequence[str],
    label_by_image: Mapping[str, str],
    unpaired_files: Collection[str],
) -> Iterator[ValidationIssue]:
    """Report unpaired files from outside the label directories in use.

    One that is named after an image is an error for that image, if no image
    of its directory has labels. The others give one warning a directory.
    """
    labelled_directories = set(map(posixpath.dirname, label_by_image))
    images_by_key = defaultdict(list)
    for image in dict.fromkeys(images):
        if posixpath.dirname(image) not in labelled_directories:
            images_by_key[_get_name_key(image)].append(image)
    unused_by_directory = defaultdict(list)
    files_by_key = defaultdict(list)
    for file in sorted(filter(_is_label_file, unpaired_files)):
        if _get_name_key(file) in images_by_key:
            files_by_key[_get_name_key(file)].append(file)
        else:
            unused_by_directory[posixpath.dirname(file)].append(file)
    for key, files in files_by_key.items():
        for image in images_by_key[key]:
            # Numbered frames repeat their names in every directory.
            parent_key = _get_name_key(posixpath.dirname(image))
            file = max(
                files,
                key=lambda x: (
                    _get_name_key(posixpath.dirname(x)) == parent_key
                ),
            )
            message = (
                f'belongs to no image, while {image} has no label file. Give '
                'their directories and files the same names.'
            )
            yield ValidationIssue('misplaced_labels', file, 0, message, image)
    for directory, files in unused_by_directory.items():
        message = f'not read: {len(files):,} label files belong to no image.'
        yield ValidationIssue('unused', directory, 0, message)


def _get_name_key(path: str) -> str:
    """Return the stem in lower case and without separators."""
    return re.sub(r'[\W_]', '', get_stem(path)).casefold()


def _is_label_file(path: str) -> bool:
    if not path.lower().endswith('.txt'):
        return False
    try:
        return any(map(parse_row, BlockFile(path).lines[:1]))
    except FileError:
        return False
