"""Writes the same few faces in every format that users bring."""

import json
import zlib

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 200, 100
# Each image's classes and corner boxes, in pixels.
FACES = {
    'a': [('face', [20, 10, 60, 60]), ('mask', [100, 20, 150, 80])],
    'b': [('face', [10, 10, 30, 35])],
    'c': [],
}
BOXES = {name: [box for _, box in faces] for name, faces in FACES.items()}
CLASSES = ['face', 'mask']


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_image(path, size=(WIDTH, HEIGHT), orientation=None):
    """Save noise that depends on the path, so that no two are copies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32('/'.join(path.parts[-3:]).encode()))
    pixels = rng.integers(0, 256, (size[1], size[0], 3), np.uint8)
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    return path


def write_images(directory, faces=FACES):
    for name in faces:
        write_image(directory / f'{name}.jpg')


def write_yolo(images, labels, faces=FACES):
    write_images(images, faces)
    for name, objects in faces.items():
        rows = [
            f'{CLASSES.index(class_name)} {(x1 + x2) / 2 / WIDTH} '
            f'{(y1 + y2) / 2 / HEIGHT} {(x2 - x1) / WIDTH} '
            f'{(y2 - y1) / HEIGHT}\n'
            for class_name, (x1, y1, x2, y2) in objects
        ]
        if rows:
            write_text(labels / f'{name}.txt', ''.join(rows))


def build_coco_content(faces=FACES):
    return {
        'images': [
            dict(id=n, file_name=f'{name}.jpg', width=WIDTH, height=HEIGHT)
            for n, name in enumerate(faces)
        ],
        'categories': [dict(id=n, name=c) for n, c in enumerate(CLASSES)],
        'annotations': [
            dict(
                image_id=n,
                category_id=CLASSES.index(class_name),
                bbox=[x1, y1, x2 - x1, y2 - y1],
            )
            for n, objects in enumerate(faces.values())
            for class_name, (x1, y1, x2, y2) in objects
        ],
    }


def write_coco(images, file, content=None):
    """Write one entry a line: images from line 2, annotations from line 9."""
    write_images(images)
    lists = [
        f'"{key}": [\n' + ',\n'.join(map(json.dumps, entries)) + ']'
        for key, entries in (content or build_coco_content()).items()
    ]
    return write_text(file, '{' + ',\n'.join(lists) + '}')


def write_voc(images, annotations, faces=FACES):
    """Write the size on line 2 and one object a line after it."""
    write_images(images, faces)
    for name, objects in faces.items():
        lines = [
            f'<annotation><filename>{name}.jpg</filename>',
            f'<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>',
            *(
                f'<object><name>{class_name}</name><bndbox><xmin>{x1}</xmin>'
                f'<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>'
                '</bndbox></object>'
                for class_name, (x1, y1, x2, y2) in objects
            ),
            '</annotation>',
        ]
        if objects:
            write_text(annotations / f'{name}.xml', '\n'.join(lines))


def write_retinaface(images, file, scrfd=False):
    write_images(images)
    lines = []
    for name, boxes in BOXES.items():
        lines.append(f'# {name}.jpg' + f' {WIDTH} {HEIGHT}' * scrfd)
        for x1, y1, x2, y2 in boxes:
            far = (x2, y2) if scrfd else (x2 - x1, y2 - y1)
            lines.append(' '.join(map(str, (x1, y1, *far))))
    return write_text(file, '\n'.join(lines))


def get_boxes(report, split='train'):
    """Map the stems of a survey's split to their boxes, in whole pixels."""
    return {
        entry.record.name.rpartition('/')[2].rpartition('.')[0]: (
            entry.record.boxes.round().tolist()
        )
        for entry in report.splits[split]
    }


def get_issues(report):
    """List a survey's faults as kind, file name and line."""
    return [(f.type, f.file.rpartition('/')[2], f.line) for f in report.issues]


def edit_file(path, old, new):
    text = path.read_text()
    assert old in text
    write_text(path, text.replace(old, new))
