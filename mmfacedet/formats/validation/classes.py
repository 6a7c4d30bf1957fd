"""Selects the classes of a data set that count as faces."""

import re
from collections.abc import Collection, Sequence

from mmfacedet.errors import InputError

_FACE_NAME = re.compile(r'\bface')
# Mask data sets name their faces `mask`, `no_mask`, `masked` and the like.
_MASK_NAME = re.compile(r'mask')
_NEGATED_FACE_NAME = re.compile(r'\b(no|non|not) ?faces?\b')
# Objects that are commonly labelled together with faces.
_OTHER_OBJECT_NAME = re.compile(
    r'\b(person|people|pedestrian|human|body|bodies|head|hand|eye|nose|mouth'
    r'|ear|car|vehicle|plate|background)s?\b'
)


def select_face_classes(
    names: Collection[str], requested: Sequence[str] | None
) -> tuple[list[str], list[str]]:
    """Return the face classes, and the classes whose meaning is ambiguous.

    Args:
        names: The classes that have a box.
        requested: The user's choice, in any letter case. Without it, the
            classes named after faces or masks are selected. If there is no
            such class, all are treated as faces.

    Raises:
        InputError: If a requested class has no box.
    """
    if requested:
        return _select_requested(names, requested), []
    words = {name: _split_words(name) for name in names}
    candidates = [n for n in names if not _NEGATED_FACE_NAME.search(words[n])]
    faces = [n for n in candidates if _FACE_NAME.search(words[n])]
    masks = [n for n in candidates if _MASK_NAME.search(words[n])]
    if not faces and not masks:
        return candidates, []
    selected = [
        name
        for name in candidates
        if name in faces + masks or not _OTHER_OBJECT_NAME.search(words[name])
    ]
    # Beside `face`, a class such as `child` or `logo` may be a face or not.
    ambiguous = [n for n in selected if faces and n not in faces + masks]
    return selected, ambiguous


def _split_words(name: str) -> str:
    """Convert snake_case, kebab-case or camelCase to lower-case words."""
    return ' '.join(re.findall('[A-Z]?[a-z]+|[A-Z]+(?![a-z])', name)).lower()


def _select_requested(
    names: Collection[str], requested: Sequence[str]
) -> list[str]:
    known_names = {name.casefold() for name in names} or {'face'}
    for name in requested:
        if name.casefold() not in known_names:
            raise InputError(
                f'No box has the class {name!r}. The classes are: '
                f'{", ".join(names) or "face"}.'
            )
    requested_names = {name.casefold() for name in requested}
    return [name for name in names if name.casefold() in requested_names]
