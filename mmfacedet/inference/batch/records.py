"""Formats detections as JSON data, CSV rows, COCO annotations and labels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mmfacedet.formats.blocks import xyxy_to_xywh
from mmfacedet.inference.faces import Faces

FORMAT_VERSION = 1
_LANDMARKS = ('left_eye', 'right_eye', 'nose', 'left_mouth', 'right_mouth')
CSV_COLUMNS = (
    *('file', 'frame', 'time', 'x1', 'y1', 'x2', 'y2', 'score'),
    *(f'{landmark}_{axis}' for landmark in _LANDMARKS for axis in 'xy'),
)

# COCO's flag for a visible keypoint.
_VISIBLE = 2

Record = dict[str, Any]


def describe_faces(faces: Faces) -> Record:
    """Return an entry of faces.json without ``file``, in image pixels."""
    columns = dict(
        box=faces.boxes.astype(float).round(1).tolist(),
        score=faces.scores.astype(float).round(4).tolist(),
    )
    if faces.landmarks is not None:
        columns['landmarks'] = faces.landmarks.astype(float).round(1).tolist()
    if faces.track_ids is not None:
        columns['id'] = faces.track_ids.tolist()
    if faces.class_names:
        columns['label'] = faces.get_labels().tolist()
        columns['class'] = [faces.class_names[i] for i in columns['label']]
    height, width = faces.image.shape[:2]
    timing = {}
    if faces.time is not None:
        timing = dict(frame=faces.frame, time=round(faces.time, 3))
    return dict(
        **timing,
        width=width,
        height=height,
        faces=[
            dict(zip(columns, values, strict=True))
            for values in zip(*columns.values(), strict=True)
        ],
    )


def escape_csv_name(name: str) -> str:
    """Prefix a path that a spreadsheet would parse as a formula or number."""
    return name if name[0].isalpha() or name[0] in '/\\.' else f'./{name}'


def _escape_csv_text(text: str) -> str:
    """Quote text that a spreadsheet would parse as a formula."""
    return f"'{text}" if text.lstrip().startswith(tuple('=+-@')) else text


def format_csv_rows(
    name: str, record: Record, with_ids: bool
) -> Iterator[list]:
    """Yield one row for each face in a result of :func:`describe_faces`."""
    prefix = escape_csv_name(name), record.get('frame'), record.get('time')
    for face in record['faces']:
        landmarks = np.ravel(face.get('landmarks', [''] * 10)).tolist()
        ids = [face.get('id')] * with_ids
        row = [*prefix, *face['box'], face['score'], *landmarks, *ids]
        if 'class' in face:
            row.append(_escape_csv_text(face['class']))
        yield row


def list_coco_categories(class_names: Sequence[str] | None) -> list[Record]:
    """Return the categories, whose ids are the class indices plus 1."""
    common = dict(supercategory='', keypoints=_LANDMARKS, skeleton=[])
    return [
        dict(id=index + 1, name=name, **common)
        for index, name in enumerate(class_names or ['face'])
    ]


def convert_to_coco(face: Record) -> Record:
    """Return a face of :func:`describe_faces` as an annotation without ids."""
    x, y, width, height = xyxy_to_xywh(face['box'])[0].round(1).tolist()
    annotation = dict(
        category_id=face.get('label', 0) + 1,
        bbox=[x, y, width, height],
        area=round(width * height, 2),
        iscrowd=0,
        segmentation=[],
        score=face['score'],
    )
    if points := face.get('landmarks'):
        annotation['keypoints'] = [n for xy in points for n in (*xy, _VISIBLE)]
        annotation['num_keypoints'] = len(points)
    if 'id' in face:
        annotation['attributes'] = dict(track_id=face['id'])
    return annotation


def format_yolo_labels(faces: Faces) -> str:
    """Class index, centre and size, as fractions of the image's size."""
    corners = faces.boxes.reshape(-1, 2, 2) / faces.image.shape[1::-1]
    return ''.join(
        '{} {:.6f} {:.6f} {:.6f} {:.6f}\n'.format(
            label, *(start + end) / 2, *(end - start)
        )
        for label, (start, end) in zip(
            faces.get_labels(), corners, strict=True
        )
    )
