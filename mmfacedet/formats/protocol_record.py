"""The file beside saved detections that states how they were made."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmfacedet.formats.blocks import FileError, read_text
from mmfacedet.media.atomic import replace_named_file

_FORMAT_VERSION = 1


class ProtocolRecord(NamedTuple):
    """One test run.

    Attributes:
        model: The file name of the checkpoint or the ONNX file.
        protocol: The test size or zoom, and the thresholds, as logged.
        digest: :func:`compute_score_digest` of the detections.
        images: The paths of the tested images, if the result file omits
            those without detections.
    """

    model: str
    protocol: str
    digest: str
    images: list[str]


def compute_score_digest(scores: Iterable[np.ndarray]) -> str:
    """Hash the images' (n,) scores, independently of their order."""
    values = np.concatenate([np.empty(0), *scores]).astype('<f4')
    return hashlib.sha256(np.sort(values).tobytes()).hexdigest()


def get_record_path(result_path: Path) -> Path:
    """Return the record's path for a result file or submission directory."""
    if result_path.is_dir():
        return result_path / 'submission.protocol.json'
    return result_path.with_suffix('.protocol.json')


def write_protocol_record(result_path: Path, record: ProtocolRecord) -> None:
    """Write the record of a result file or directory that exists."""
    content = {'format': _FORMAT_VERSION, **record._asdict()}
    with replace_named_file(get_record_path(result_path)) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1), 'utf-8')


def read_protocol_record(
    result_path: Path, scores: Iterable[np.ndarray]
) -> ProtocolRecord | None:
    """Return the record, or None if there is none for these detections.

    Args:
        scores: Each image's (n,) scores, as read from ``result_path``.
    """
    path = get_record_path(result_path)
    if not path.is_file():
        return None
    text = read_text(path)
    try:
        content = json.loads(text)
        if content['format'] != _FORMAT_VERSION:
            raise ValueError(f'format {content["format"]}')
        record = ProtocolRecord(
            str(content['model']),
            str(content['protocol']),
            str(content['digest']),
            list(map(str, content['images'])),
        )
    except (LookupError, TypeError, ValueError) as error:
        raise FileError(
            path,
            getattr(error, 'lineno', 0),
            f'not a protocol record of format {_FORMAT_VERSION} ({error}). '
            'Delete it, or run `mmfacedet test` again.',
        ) from None
    return record if record.digest == compute_score_digest(scores) else None
