"""Checks a data set's image files against its annotations."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, ImageFile

from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.labels import Labels, ValidationIssue
from mmfacedet.media.images import open_image

# The trailers of complete files. A file without one is decoded to verify it.
_END_MARKERS = {'JPEG': b'\xff\xd9', 'PNG': b'IEND\xaeB`\x82'}
_TAIL_BYTE_COUNT = 64
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)


class ImageMetadata(NamedTuple):
    """The header data of a readable image.

    Attributes:
        size: (width, height) with the EXIF orientation applied.
        is_transposed: Its EXIF tag swaps the stored width and height.
        mark: The same for equal files, and for few others.
    """

    size: tuple[int, int]
    is_transposed: bool
    mark: tuple[int, bytes]


def inspect_image(
    labels: Labels, decode: bool
) -> ImageMetadata | ValidationIssue:
    """Read an image's header and end, or with ``decode`` all of it."""
    path = labels.record.name
    if not os.access(path, os.F_OK):
        return labels.create_issue('missing_image', f'{path} is missing.')
    try:
        with open_image(path) as image:
            return _read_image_metadata(image, decode)
    except InputError as error:
        return labels.create_issue('corrupt_image', f'{error}.')
    except (OSError, ValueError, EOFError, SyntaxError) as error:
        return labels.create_issue(
            'corrupt_image', f'{path} is damaged: {error}.'
        )


def _read_image_metadata(image: Image.Image, decode: bool) -> ImageMetadata:
    width, height = image.size
    assert isinstance(image, ImageFile.ImageFile) and image.fp is not None
    length = image.fp.seek(0, os.SEEK_END)
    image.fp.seek(max(length - _TAIL_BYTE_COUNT, 0))
    tail = image.fp.read()
    end_marker = _END_MARKERS.get(image.format or '')
    if decode or not (end_marker and tail.endswith(end_marker)):
        image.draft(None, (1, 1))
        image.load()
    is_transposed = (
        'exif' in image.info
        and image.getexif().get(ExifTags.Base.Orientation)
        in _TRANSPOSING_ORIENTATIONS
    )
    size = (height, width) if is_transposed else (width, height)
    return ImageMetadata(size, is_transposed, (length, tail))


def check_image_size(
    labels: Labels, metadata: ImageMetadata
) -> ValidationIssue | None:
    """Compare the annotations' size with the auto-rotated image's."""
    if labels.size in (None, metadata.size):
        return None
    assert labels.size is not None
    declared_size, actual_size = (
        '{:g} x {:g}'.format(*s) for s in (labels.size, metadata.size)
    )
    name = labels.record.name
    if metadata.is_transposed and labels.size == metadata.size[::-1]:
        return labels.create_issue(
            'exif_rotation',
            f'the stated size is {declared_size}, but the EXIF tag of '
            f'{name} turns it to {actual_size}. If the boxes were drawn on '
            'the unturned image, remove the tag; if not, state the turned '
            'size.',
        )
    return labels.create_issue(
        'wrong_size',
        f'the stated size is {declared_size}, but {name} is {actual_size}. '
        'Was it resized or rotated after it was labelled?',
    )


def find_duplicate_images(
    images: Mapping[str, ImageMetadata],
) -> dict[str, str]:
    """Map each file that is a copy of an earlier one to the first of them."""
    paths_by_fingerprint = defaultdict(list)
    for path, metadata in images.items():
        paths_by_fingerprint[metadata.mark].append(path)
    first_path_by_digest: dict[bytes, str] = {}
    copies = {}
    for paths in paths_by_fingerprint.values():
        for path in paths if len(paths) > 1 else ():
            digest = hashlib.sha256(Path(path).read_bytes()).digest()
            if first_path_by_digest.setdefault(digest, path) != path:
                copies[path] = first_path_by_digest[digest]
    return copies
