"""Annotations with their file locations, and their validation issues."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mmfacedet.formats.blocks import FileError, format_location
from mmfacedet.structures.records import ImageRecord

SPLITS = ('train', 'val', 'test')
#: Issue types that training repairs or tolerates. All others are errors.
WARNINGS = frozenset(
    {
        'annotations_only',
        'duplicate_box',
        'duplicate_image',
        'empty_box',
        'overhang',
        'train_val_overlap',
        'unused',
    }
)


class ValidationIssue(NamedTuple):
    """A validation error or warning in a data set.

    Attributes:
        line: Counts from 1; 0 for a whole file.
        image: The path of the one image that it concerns, if any.
    """

    type: str
    file: str
    line: int
    message: str
    image: str | None = None

    @classmethod
    def from_read_error(
        cls, error: FileError, image: str | None = None
    ) -> 'ValidationIssue':
        return cls('syntax', error.path, error.line, error.reason, image)

    @property
    def is_error(self) -> bool:
        return self.type not in WARNINGS

    def __str__(self) -> str:
        return f'{format_location(self.file, self.line)}: {self.message}'


class Labels(NamedTuple):
    """One image's annotations as they are written.

    Attributes:
        record: Its ``name`` is the image's absolute path.
        file: What holds the annotations.
        line: Where that names the image; 0 if it does not.
        lines: The line of each box.
        classes: The class of each box; None in a format without classes.
        size: The stated (width, height), if any.
        box_names: Identify each box in messages, where lines may not.
    """

    record: ImageRecord
    file: str
    line: int = 0
    lines: Sequence[int] = ()
    classes: Sequence[str] | None = None
    size: tuple[float, float] | None = None
    box_names: Sequence[str] = ()

    @classmethod
    def create_background(cls, image: str) -> 'Labels':
        boxes = np.empty((0, 4), np.float32)
        return cls(ImageRecord(image, boxes, np.empty(0, bool)), image)

    def from_image(self, path: str) -> 'Labels':
        return Labels(ImageRecord(path, *self.record[1:]), *self[1:])

    def create_issue(
        self, issue_type: str, message: str, box: int | None = None
    ) -> ValidationIssue:
        """Create an issue at the line of the image or of one of its boxes."""
        line = self.line if box is None else self.lines[box]
        if box is not None and self.box_names:
            message = f'{self.box_names[box]}: {message}'
        return ValidationIssue(
            issue_type, self.file, line, message, self.record.name
        )

    def select_boxes(self, kept: np.ndarray) -> 'Labels':
        """Keep the boxes that an (n,) mask marks."""
        name, boxes, ignored, points = self.record
        points = None if points is None else points[kept]
        indices = np.flatnonzero(kept).tolist()
        return self._replace(
            record=ImageRecord(name, boxes[kept], ignored[kept], points),
            lines=[self.lines[index] for index in indices],
            classes=self.classes and [self.classes[i] for i in indices],
            box_names=self.box_names and [self.box_names[i] for i in indices],
        )


@dataclass
class LabelSet:
    """The parsed annotations of a data set, before any image is opened.

    Attributes:
        splits: The images of each of ``SPLITS`` that exists.
        fractions: Coordinates are fractions of the image and not pixels.
        class_order: The class names by index, if the format lists them.
    """

    format: str
    splits: dict[str, list[Labels]] = field(default_factory=dict)
    issues: list[ValidationIssue] = field(default_factory=list)
    fractions: bool = False
    class_order: Sequence[str] = ()

    def add(self, split: str | None, labels: Labels) -> None:
        """Add an image; one of no split is for training."""
        self.splits.setdefault(split or 'train', []).append(labels)


def find_matching_lines(pattern: str, text: str) -> list[int]:
    """Return each match's line, since XML and JSON parsers keep none."""
    lines, line, position = [], 1, 0
    for match in re.finditer(pattern, text):
        line += text.count('\n', position, match.start())
        position = match.start()
        lines.append(line)
    return lines
