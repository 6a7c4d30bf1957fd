"""A tiny data set whose faces are white rectangles on black."""

import cv2
import numpy as np

from mmfacedet.datasets import WiderFaceDataset

# Width, height, and the x y w h of white "faces" on black.
SCENES = [
    (400, 300, [(30, 40, 60, 80), (200, 150, 24, 30), (340, 240, 60, 60)]),
    (200, 500, [(0, 0, 50, 50), (120, 400, 40, 48)]),
    (320, 64, [(290, 20, 20, 24)]),
]
# The first face's landmarks, in shares of its box.
MARKS = [(0.2, 0.3), (0.7, 0.4), (0.4, 0.5), (0.3, 0.7), (0.6, 0.8)]


def write_scenes(root):
    (root / 'e').mkdir()
    lines = []
    for index, (width, height, faces) in enumerate(SCENES):
        image = np.zeros((height, width, 3), np.uint8)
        lines += [f'e/{index}.png', str(len(faces))]
        for x, y, w, h in faces:
            image[y : y + h, x : x + w] = 255
            lines.append(f'{x} {y} {w} {h} 0 0 0 0 0 0')
        cv2.imwrite(str(root / f'e/{index}.png'), image)
    (root / 'faces.txt').write_text('\n'.join(lines))
    (root / 'marks.txt').write_text(
        '# e/0.png\n30 40 60 80 '
        + ' '.join(f'{30 + 60 * x} {40 + 80 * y} 0' for x, y in MARKS)
        + ' 1\n'
    )
    return WiderFaceDataset(
        root,
        ann_file='faces.txt',
        data_prefix={'img': ''},
        landmark_file='marks.txt',
        cache_gb=1,
    )


def assert_boxes_on_white(view, tolerance):
    white = view['img'][..., 0] > 127
    y, x = np.indices(white.shape) + 0.5

    def covered(margin):
        x1, y1, x2, y2 = view['gt_bboxes'].T[..., None, None]
        inside_x = (x > x1 - margin) & (x < x2 + margin)
        return (inside_x & (y > y1 - margin) & (y < y2 + margin)).any(0)

    assert white[covered(-tolerance)].all()
    assert not white[~covered(tolerance)].any()
